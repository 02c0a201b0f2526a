// The JSON of a Hugging Face folder: settings, the shard index and safetensors headers.
#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>
#include <utility>

#include "host/core/checkpoint/model_file.hpp"
#include "host/core/checkpoint/shard_index.hpp"
#include "host/core/support/fail.hpp"
#include "tensai/encodings.hpp"

namespace tensai {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

// Each setting holds its own copy of its parents' names.
constexpr size_t kMaxKeyBytes = 256;
constexpr size_t kMaxSettings = 250'000;

// Of the string that starts `text`, with its quotes.
size_t string_length(std::string_view text) {
  size_t length = 1;
  while (length < text.size() && text[length] != '"') length += text[length] == '\\' ? 2 : 1;
  return std::min(length + 1, text.size());
}

// Applies the limits before any value is built. The NaN and Infinity that Python writes become
// strings, which are refused only if they are read as numbers.
std::string screened(std::string_view text, const fs::path& path) {
  std::string result;
  result.reserve(text.size());
  int64_t depth = 0;
  for (size_t values = 0; !text.empty();) {
    const char first = text.front();
    if (first == '[' || first == '{') ++depth;
    if (first == ']' || first == '}') --depth;
    if (first == '[' || first == '{' || first == ',') ++values;
    if (std::cmp_greater(depth, kMaxJsonDepth)) {
      fail("{}: the JSON is nested more than {} deep", path.string(), kMaxJsonDepth);
    }
    if (values > kMaxJsonValues) fail("{} has more than {} values", path.string(), kMaxJsonValues);
    std::string_view piece = text.substr(0, first == '"' ? string_length(text) : 1);
    size_t quotes = 0;
    for (const std::string_view word : {"NaN", "Infinity", "-Infinity"}) {
      if (first == word.front() && text.starts_with(word)) {
        piece = word;
        quotes = 1;
      }
    }
    result.append(quotes, '"').append(piece).append(quotes, '"');
    text.remove_prefix(piece.size());
  }
  return result;
}

json parse(std::string_view source, const fs::path& path,
           json::value_t type = json::value_t::object) {
  const std::string text = screened(source, path);
  json value;
  try {
    value = json::parse(text);
  } catch (const json::exception& error) {
    const auto* syntax = dynamic_cast<const json::parse_error*>(&error);
    fail("{} is {}", path.string(),
         json_fault(error, syntax != nullptr && syntax->byte > text.size()));
  }
  if (value.type() != type) {
    fail("{}: expected a JSON {}, found {}", path.string(), json(type).type_name(),
         value.type_name());
  }
  if (value.size() == 1 && value.contains("error")) {
    fail("{} is a server's error message, not the file itself; download it again", path.string());
  }
  return value;
}

double as_number(const json& value) {
  return value.is_boolean() ? static_cast<double>(value.get<bool>()) : value.get<double>();
}

void flatten(const json& value, const std::string& key, SettingsFile& file) {
  if (key.size() > kMaxKeyBytes) {
    fail("{}: the key {:.60}... has more than {} bytes", file.path().string(), key, kMaxKeyBytes);
  }
  if (file.values().size() >= kMaxSettings) {
    fail("{} has more than {} settings", file.path().string(), kMaxSettings);
  }
  const auto is_list_of = [&](auto test) {
    return value.is_array() && std::ranges::all_of(value, test);
  };
  if (value.is_boolean()) {
    file.add(key, value.get<bool>());
  } else if (value.is_number_integer() && as_number(value) < 0x1p63) {
    file.add(key, value.get<int64_t>());
  } else if (value.is_number()) {
    file.add(key, value.get<double>());
  } else if (value.is_string()) {
    file.add(key, file.keep(value));
  } else if (is_list_of([](const json& item) { return item.is_number() || item.is_boolean(); })) {
    std::vector<double> items;
    for (const json& item : value) items.push_back(as_number(item));
    file.add(key, std::move(items));
  } else if (is_list_of(&json::is_string)) {
    std::vector<std::string_view> items;
    for (const json& item : value) items.push_back(file.keep(item));
    file.add(key, std::move(items));
  } else {
    for (const auto& item : value.items()) flatten(item.value(), key + '.' + item.key(), file);
  }
}

TensorEntry read_entry(const fs::path& path, const std::string& name, const json& fields) {
  const auto sizes = [&](const char* key) {
    const auto list = fields.find(key);
    if (list == fields.end() || !list->is_array() ||
        !std::ranges::all_of(*list, &json::is_number_unsigned)) {
      fail("{}: the {} of tensor {} should be a list of whole numbers", path.string(), key, name);
    }
    return list->get<std::vector<size_t>>();
  };
  const std::vector<size_t> range = sizes("data_offsets");
  if (range.size() != 2 || range[0] > range[1]) {
    fail("{}: the data_offsets of tensor {} should be a start and an end", path.string(), name);
  }
  const auto type = fields.find("dtype");
  if (type == fields.end() || !type->is_string())
    fail("{}: tensor {} has no dtype", path.string(), name);
  return {.name = name,
          .type = *type,
          .shape = sizes("shape"),
          .offset = range[0],
          .size = range[1] - range[0]};
}

SettingsFile read_settings(const fs::path& path, json::value_t type) {
  SettingsFile file(path);
  if (!is_present(path)) return file;
  const json whole = parse(map_text_file(path).text(), path, type);
  for (const auto& item : whole.items()) flatten(item.value(), item.key(), file);
  return file;
}

WeightFile read_shard(const fs::path& path, const ArrivingFiles& arriving) {
  WeightFile file{.path = path, .mapping = map_weight_file(path, arriving)};
  const std::string_view bytes = file.mapping.text();
  constexpr size_t kPrefix = sizeof(uint64_t);
  if (bytes.size() <= kPrefix || bytes[kPrefix] != '{')
    fail("{} is not a safetensors file", path.string());
  const auto header_size = encodings::element<uint64_t>(bytes.data(), 0);
  if (header_size > bytes.size() - kPrefix) {
    fail("{} is cut short: its header has {} bytes, but the file only {}; download it again",
         path.string(), header_size, bytes.size());
  }
  if (header_size > kMaxJsonBytes) {
    fail("{} has a header of {} bytes; the limit is {}", path.string(), header_size, kMaxJsonBytes);
  }
  file.data_start = kPrefix + header_size;
  const json header = parse(bytes.substr(kPrefix, header_size), path);
  for (const auto& item : header.items()) {
    if (item.key() != "__metadata__")
      file.entries.push_back(read_entry(path, item.key(), item.value()));
  }
  return file;
}

}  // namespace

std::map<std::string, std::set<std::string>> read_shard_index(const fs::path& path) {
  const json index = parse(map_text_file(path).text(), path);
  const auto places = index.find("weight_map");
  if (places == index.end() || !places->is_object())
    fail("{}: weight_map is missing", path.string());
  std::map<std::string, std::set<std::string>> shards;
  for (const auto& place : places->items()) {
    const auto* shard = place.value().get_ptr<const std::string*>();
    // Only the name is checked: in the Hub's cache every file is a link out of its folder.
    if (shard == nullptr || shard->contains('/') || shard->contains('\0')) {
      fail("{}: tensor {} should be placed in a file of the same folder, but is placed in {}",
           path.string(), place.key(), shard != nullptr ? *shard : place.value().type_name());
    }
    shards[*shard].insert(place.key());
  }
  return shards;
}

SettingsFile SettingsFile::read_json(const fs::path& path) {
  return read_settings(path, json::value_t::object);
}

SettingsFile SettingsFile::read_json_list(const fs::path& path) {
  return read_settings(path, json::value_t::array);
}

std::optional<size_t> safetensors_header_size(std::string_view start) {
  constexpr size_t kPrefix = sizeof(uint64_t);
  if (start.size() <= kPrefix) return std::nullopt;
  const auto size = encodings::element<uint64_t>(start.data(), 0);
  if (start[kPrefix] != '{' || size > kMaxJsonBytes) return 0;
  return size <= start.size() - kPrefix ? std::optional(kPrefix + size) : std::nullopt;
}

WeightFile read_safetensors(const fs::path& path) { return read_shard(path, {}); }

std::vector<WeightFile> read_safetensors_shards(const fs::path& folder,
                                                const ArrivingFiles& arriving) {
  std::vector<WeightFile> shards;
  if (const fs::path single = folder / "model.safetensors";
      is_present(single) || arriving.contains(single)) {
    shards.push_back(read_shard(single, arriving));
    return shards;
  }
  const fs::path index = folder / "model.safetensors.index.json";
  if (!is_present(index)) {
    fail(
        "{} has neither model.safetensors nor model.safetensors.index.json; other formats, such as "
        "pytorch_model.bin, are not read",
        folder.string());
  }
  for (auto& [name, expected] : read_shard_index(index)) {
    const WeightFile& shard = shards.emplace_back(read_shard(folder / name, arriving));
    for (const TensorEntry& entry : shard.entries) expected.erase(entry.name);
    if (!expected.empty()) {
      fail("{} lacks tensor {}, which the index places there", shard.path.string(),
           *expected.begin());
    }
  }
  return shards;
}

}  // namespace tensai
