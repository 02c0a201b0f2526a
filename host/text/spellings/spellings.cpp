#include "host/text/spellings/spellings.hpp"

#include <nlohmann/json.hpp>

#include "host/core/platform/mapping.hpp"
#include "host/core/support/fail.hpp"
#include "host/core/support/json_error.hpp"
#include "registry/registry.hpp"

namespace tensai {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;
using Words = std::vector<std::string>;

constexpr char kFileName[] = "spellings.json";
constexpr size_t kMaxBytes = 1 << 20;

// An object whose keys are taken out one by one, so that a misspelled one is left over.
class Entry {
 public:
  Entry(Json json, std::string place) : json_(std::move(json)), place_(std::move(place)) {
    if (!json_.is_object()) fail("{}: expected an object", place_);
    json_.erase("note");
  }

  bool has(const char* key) const { return json_.contains(key); }

  std::string word(const char* key) { return as_word(take(key), key); }
  std::string word_if_any(const char* key) { return has(key) ? word(key) : ""; }

  Words words(const char* key) {
    const Json list = take(key);
    require(list.is_array() && !list.empty(), key, "a list of strings");
    Words words;
    for (const Json& item : list) words.push_back(as_word(item, key));
    return words;
  }
  Words words_if_any(const char* key) { return has(key) ? words(key) : Words(); }

  bool flag(const char* key) {
    const Json value = take(key);
    require(value.is_null() || value.is_boolean(), key, "true or false");
    return value == true;
  }

  Token token_id(const char* key) {
    const Json value = take(key);
    require(value.is_number_unsigned() && value <= INT32_MAX, key, "a token's id");
    return value;
  }

  // What `read` makes of the object under a key.
  auto object(const char* key, auto read) { return read_whole(take(key), place_of(key), read); }

  // Adds what `read` makes of each object in a list, which may be absent.
  void append_each(const char* key, auto& into, auto read) {
    Json list = take(key);
    require(list.is_null() || list.is_array(), key, "a list");
    for (size_t index = 0; index < list.size(); ++index) {
      into.push_back(
          read_whole(std::move(list[index]), fmt::format("{}[{}]", place_of(key), index), read));
    }
  }

  void finish() const {
    if (!json_.empty()) fail("{:.100} is not a known field", place_of(json_.begin().key()));
  }

 private:
  template <class Read>
  static std::invoke_result_t<Read, Entry&> read_whole(Json json, std::string place, Read read) {
    Entry entry(std::move(json), std::move(place));
    auto result = read(entry);
    entry.finish();
    return result;
  }

  std::string place_of(const std::string& key) const { return place_ + '.' + key; }

  Json take(const char* key) {
    Json value = std::move(json_[key]);
    json_.erase(key);
    return value;
  }

  void require(bool holds, const char* key, const char* expected) const {
    if (!holds) fail("{}: expected {}", place_of(key), expected);
  }

  std::string as_word(const Json& value, const char* key) const {
    require(value.is_string() && !value.get_ref<const std::string&>().empty(), key,
            "a string that is not empty");
    return value;
  }

  Json json_;
  std::string place_;
};

Spellings::PreTokenizer read_pre_tokenizer(Entry& entry) {
  Spellings::PreTokenizer result{entry.words("names"),        entry.word_if_any("pattern"),
                                 entry.flag("single_digits"), entry.flag("nfc"),
                                 entry.flag("ignore_merges"), entry.flag("adds_bos")};
  if (entry.has("known_by")) {
    result.known_by = entry.object(
        "known_by", [](Entry& sign) { return std::pair{sign.word("token"), sign.token_id("id")}; });
  }
  return result;
}

Spellings::Channels read_channels(Entry& entry) {
  return {entry.word("start"),       entry.word("role"),        entry.word("channel"),
          entry.word("message"),     entry.word("end"),         entry.word("call_end"),
          entry.word("reasoning"),   entry.word("answer"),      entry.word("recipient"),
          entry.word("tool_prefix"), entry.word("before_name"), entry.word("after_name")};
}

std::vector<fs::path>& first_folders() {
  static std::vector<fs::path> folders;
  return folders;
}

Spellings read_all() {
  Spellings spellings;
  bool has_file = false;
  const std::vector<fs::path> folders = plugin_folders(first_folders());
  for (const fs::path& folder : folders) {
    std::error_code unreadable;
    if (!fs::is_regular_file(folder / kFileName, unreadable)) continue;
    has_file = true;
    const Mapping file = Mapping::of_file(folder / kFileName);
    try {
      spellings.add(file.text());
    } catch (const Error& error) {
      fail("{}: {}", (folder / kFileName).string(), error.what());
    }
  }
  if (!has_file)
    fail("{} is missing: install the program again", (folders.back() / kFileName).string());
  return spellings;
}

}  // namespace

void Spellings::add(std::string_view json) {
  if (json.size() > kMaxBytes) fail("it has {} bytes, and the limit is {}", json.size(), kMaxBytes);
  Json parsed;
  try {
    parsed = Json::parse(json);
  } catch (const Json::exception& error) {
    fail("it is not JSON: {:.200}", json_problem(error));
  }
  Entry file(std::move(parsed), "$");
  file.append_each("pre_tokenizers", pre_tokenizers, read_pre_tokenizer);
  file.append_each("needs_bos", needs_bos, [](Entry& entry) { return entry.word("token"); });
  file.append_each("end_tokens", end_tokens, [](Entry& entry) {
    return EndToken{entry.word("token"), entry.words_if_any("unless")};
  });
  file.append_each("infill", infill, [](Entry& entry) {
    return Infill{entry.word("prefix"), entry.word("suffix"), entry.word("middle")};
  });
  file.append_each("reasoning", reasoning, [](Entry& entry) {
    return Reasoning{entry.word("opener"), entry.word("closer"), entry.word_if_any("opens_after")};
  });
  file.append_each("channels", channels, read_channels);
  file.append_each("tool_calls", tool_calls, [](Entry& entry) {
    return ToolCalls{entry.words("mentions"), entry.words_if_any("unless"), entry.word("template")};
  });
  file.finish();
}

const Spellings& known_spellings() {
  static const Spellings spellings = read_all();
  return spellings;
}

void read_spellings_first_from(std::vector<fs::path> folders) {
  first_folders() = std::move(folders);
}

}  // namespace tensai
