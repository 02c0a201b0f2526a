#include <bit>
#include <utility>

#include "host/core/checkpoint/gguf_format.hpp"
#include "host/core/checkpoint/model_file.hpp"
#include "host/core/support/fail.hpp"
#include "tensai/encodings.hpp"

namespace tensai {
namespace {

namespace fs = std::filesystem;
using namespace gguf;

static_assert(std::endian::native == std::endian::little);

constexpr size_t kMaxNameBytes = 1024;
constexpr size_t kMaxKeys = size_t{1} << 16;
constexpr size_t kMaxTensors = size_t{1} << 18;
constexpr size_t kMaxItems = size_t{1} << 24;  // of all lists together
constexpr size_t kMaxDimensions = 4;
constexpr size_t kLeastKeyBytes = 13;
constexpr size_t kLeastTensorBytes = 25;

std::string tensor_type_name(uint32_t id) {
  for (const auto& [known, name] : kTensorTypes) {
    if (known == id) return std::string(name);
  }
  return fmt::format("number {}", id);
}

// More bytes might have made a whole header.
class CutShort : public Error {
 public:
  using Error::Error;
};

// Reads a header from front to back. Errors name the file and what was being read.
class HeaderReader {
 public:
  HeaderReader(const fs::path& path, std::string_view bytes)
      : path_(path), rest_(bytes), size_(bytes.size()) {}

  size_t position() const { return size_ - rest_.size(); }

  void read_preamble() {
    if (!rest_.starts_with("GGUF")) {
      fail("{} is not a GGUF file{}", path_.string(),
           path_.extension() == ".safetensors" ? "; name the folder that holds it" : "");
    }
    take(4);
    const auto version = read<uint32_t>();
    if (version != 0 && (version & 0xFFFF) == 0) {
      fail("{} is a big-endian GGUF; use a little-endian one", path_.string());
    }
    if (version != 2 && version != 3) {
      fail("{}: GGUF version {} is not supported, only 2 and 3 are", path_.string(), version);
    }
  }

  // A number of things that take at least `item_bytes` each.
  size_t read_count(std::string_view things, size_t item_bytes, size_t most) {
    const auto count = read<uint64_t>();
    if (count > rest_.size() / item_bytes) {
      const std::string message =
          fmt::format("{} is cut short or damaged: {} lists {} {}, more than the file can hold",
                      path_.string(), field_, count, things);
      if (count > most) throw Error(message);
      throw CutShort(message);
    }
    if (count > most) refuse(fmt::format("lists {} {}; the limit is {}", count, things, most));
    return count;
  }

  void read_setting(GgufFile& file) {
    const std::string_view key = read_name("key");
    const std::string_view before = rest_;
    file.metadata.add(key, read_value());
    file.encoded.emplace_back(key, before.substr(0, before.size() - rest_.size()));
  }

  TensorEntry read_tensor(size_t alignment) {
    TensorEntry entry{.name = std::string(read_name("tensor"))};
    const auto dimensions = read<uint32_t>();
    if (dimensions > kMaxDimensions) {
      refuse(fmt::format("has {} dimensions; the limit is {}", dimensions, kMaxDimensions));
    }
    entry.shape.resize(dimensions);
    for (size_t axis = dimensions; axis-- > 0;) {
      entry.shape[axis] = read<uint64_t>();
      if (entry.shape[axis] == 0) refuse("has a dimension of zero");
    }
    entry.type = tensor_type_name(read<uint32_t>());
    entry.offset = read<uint64_t>();
    if (entry.offset % alignment != 0) {
      refuse(fmt::format("has the offset {}, not a multiple of {}", entry.offset, alignment));
    }
    return entry;
  }

 private:
  [[noreturn]] void refuse(std::string_view problem) const {
    fail("{}: {} {}", path_.string(), field_, problem);
  }

  [[noreturn]] void refuse_cut() const {
    throw CutShort(
        fmt::format("{} is cut short or damaged: it ends in or after {}; download it again",
                    path_.string(), field_));
  }

  std::string_view take(size_t bytes) {
    if (bytes > rest_.size()) refuse_cut();
    const std::string_view taken = rest_.substr(0, bytes);
    rest_.remove_prefix(bytes);
    return taken;
  }

  template <class Stored>
  Stored read() {
    return encodings::element<Stored>(take(sizeof(Stored)).data(), 0);
  }

  std::string_view read_string() { return take(read<uint64_t>()); }

  std::string_view read_name(std::string_view kind) {
    const std::string_view name = read_string();
    if (name.empty() || name.size() > kMaxNameBytes) {
      refuse(fmt::format("is followed by a {} name of {} bytes; expected 1 to {}", kind,
                         name.size(), kMaxNameBytes));
    }
    field_ = fmt::format("{} {}", kind, name);
    return name;
  }

  // Calls `action` with a value of the type that stores numbers of this kind.
  template <class Action>
  Setting with_number_type(ValueType type, Action action) {
    switch (type) {
      case ValueType::flag:
      case ValueType::u8:
        return action(uint8_t{});
      case ValueType::i8:
        return action(int8_t{});
      case ValueType::u16:
        return action(uint16_t{});
      case ValueType::i16:
        return action(int16_t{});
      case ValueType::u32:
        return action(uint32_t{});
      case ValueType::i32:
        return action(int32_t{});
      case ValueType::u64:
        return action(uint64_t{});
      case ValueType::i64:
        return action(int64_t{});
      case ValueType::f32:
        return action(float{});
      case ValueType::f64:
        return action(double{});
      case ValueType::list:
        refuse("is a list of lists, which is not supported");
      default:
        refuse(fmt::format("has the unknown value type {}", static_cast<uint32_t>(type)));
    }
  }

  Setting read_value() {
    const auto type = read<ValueType>();
    if (type == ValueType::flag) return read<uint8_t>() != 0;
    if (type == ValueType::string) return read_string();
    if (type == ValueType::list) return read_list();
    return with_number_type(type, [this]<class Stored>(Stored) -> Setting {
      const auto value = read<Stored>();
      if constexpr (std::is_integral_v<Stored>) {
        if (std::in_range<int64_t>(value)) return static_cast<int64_t>(value);
      }
      return static_cast<double>(value);
    });
  }

  size_t read_item_count(size_t item_bytes) {
    const size_t count = read_count("items", item_bytes, kMaxItems);
    items_ += count;
    if (items_ > kMaxItems) refuse(fmt::format("takes the lists past {} items in all", kMaxItems));
    return count;
  }

  Setting read_list() {
    const auto type = read<ValueType>();
    if (type == ValueType::string) {
      std::vector<std::string_view> items(read_item_count(sizeof(uint64_t)));
      for (std::string_view& item : items) item = read_string();
      return items;
    }
    return with_number_type(type, [this]<class Stored>(Stored) -> Setting {
      std::vector<double> items(read_item_count(sizeof(Stored)));
      for (double& item : items) item = static_cast<double>(read<Stored>());
      return items;
    });
  }

  const fs::path& path_;
  std::string_view rest_;
  size_t size_;
  size_t items_ = 0;
  std::string field_ = "the header";
};

// Returns the header's length.
size_t read_header(std::string_view bytes, GgufFile& file) {
  const fs::path& path = file.weights.path;
  HeaderReader reader(path, bytes);
  reader.read_preamble();
  const size_t tensors = reader.read_count("tensors", kLeastTensorBytes, kMaxTensors);
  const size_t keys = reader.read_count("keys", kLeastKeyBytes, kMaxKeys);
  for (size_t i = 0; i < keys; ++i) reader.read_setting(file);

  const int64_t stated = file.metadata.integer("general.alignment").value_or(kDefaultAlignment);
  const auto alignment = static_cast<size_t>(stated);
  if (stated < 0 || !std::has_single_bit(alignment)) {
    fail("{}: general.alignment should be a power of two, but is {}", path.string(), stated);
  }
  for (size_t i = 0; i < tensors; ++i)
    file.weights.entries.push_back(reader.read_tensor(alignment));
  file.weights.data_start = (reader.position() + alignment - 1) / alignment * alignment;
  return reader.position();
}

GgufFile read_file(const fs::path& path, const ArrivingFiles& arriving) {
  GgufFile file{.metadata = SettingsFile(path),
                .weights = {.path = path, .mapping = map_weight_file(path, arriving)}};
  read_header(file.weights.mapping.text(), file);
  return file;
}

std::string part_suffix(int64_t index, int64_t count) {
  return fmt::format("-{:05}-of-{:05}.gguf", index + 1, count);
}

}  // namespace

std::optional<size_t> gguf_header_size(std::string_view start) {
  if (std::string_view("GGUF").starts_with(start)) return std::nullopt;
  try {
    GgufFile file;
    return read_header(start, file);
  } catch (const CutShort&) {
    return std::nullopt;
  } catch (const Error&) {
    return 0;
  }
}

std::vector<GgufFile> read_gguf_parts(const fs::path& path, const ArrivingFiles& arriving) {
  std::vector<GgufFile> parts;
  GgufFile named = read_file(path, arriving);
  const int64_t count = named.metadata.integer("split.count").value_or(1);
  if (count <= 1) {
    parts.push_back(std::move(named));
    return parts;
  }

  const int64_t named_index = named.metadata.integer("split.no").value_or(0);
  const int64_t total = named.metadata.integer("split.tensors.count").value_or(0);
  if (named_index < 0 || named_index >= count) {
    fail("{}: split.no is {}, but split.count is {}", path.string(), named_index, count);
  }
  std::string stem = path.string();
  const std::string suffix = part_suffix(named_index, count);
  if (!stem.ends_with(suffix)) {
    fail("{} is part {} of {}, so its name must end in {} for the others to be found", stem,
         named_index + 1, count, suffix);
  }
  stem.resize(stem.size() - suffix.size());

  size_t found = 0;
  for (int64_t index = 0; index < count; ++index) {
    const fs::path part_path = stem + part_suffix(index, count);
    if (!is_present(part_path) && !arriving.contains(part_path)) {
      fail("{} is missing; the model needs all of its {} parts", part_path.string(), count);
    }
    const GgufFile& part = parts.emplace_back(
        index == named_index ? std::exchange(named, {}) : read_file(part_path, arriving));
    for (const auto& [key, expected] :
         {std::pair{"split.no", index}, {"split.count", count}, {"split.tensors.count", total}}) {
      if (const int64_t value = part.metadata.integer(key).value_or(0); value != expected) {
        fail("{} does not belong with {}: its {} is {}, expected {}", part_path.string(),
             path.filename().string(), key, value, expected);
      }
    }
    found += part.weights.entries.size();
  }
  if (std::cmp_not_equal(found, total)) {
    fail("{}: split.tensors.count is {}, but the parts hold {}; they come from different files",
         path.string(), total, found);
  }
  return parts;
}

}  // namespace tensai
