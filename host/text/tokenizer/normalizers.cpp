#include "host/text/tokenizer/normalizers.hpp"

#include <boost/archive/iterators/binary_from_base64.hpp>
#include <boost/archive/iterators/transform_width.hpp>
#include <cstring>

#include "host/core/support/fail.hpp"

namespace tensai::tokenizer {
namespace {

// Hugging Face's ranges, which start the fifth extension late, at U+2B920.
constexpr std::string_view kIdeograph =
    R"([\x{3400}-\x{4DBF}\x{4E00}-\x{9FFF}\x{F900}-\x{FAFF}\x{20000}-\x{2A6DF})"
    R"(\x{2A700}-\x{2B81F}\x{2B920}-\x{2CEAF}\x{2F800}-\x{2FA1F}])";

Normalizer surround_with_spaces(Pattern pattern) {
  return [pattern = std::move(pattern)](std::string_view text) {
    std::string result;
    pattern.for_each_part(text, [&](std::string_view part, bool matched) {
      result.append(matched ? 1 : 0, ' ').append(part).append(matched ? 1 : 0, ' ');
    });
    return result;
  };
}

// A size, a double-array trie of that size, and the replacements, each ending in a zero.
class CharacterMap {
 public:
  explicit CharacterMap(std::string_view bytes) {
    uint32_t trie_bytes = 0;
    bytes.remove_prefix(bytes.copy(reinterpret_cast<char*>(&trie_bytes), sizeof trie_bytes));
    if (trie_bytes < sizeof(uint32_t) || trie_bytes > bytes.size() ||
        !unicode::is_valid(bytes.substr(trie_bytes))) {
      fail("precompiled_charsmap is damaged");
    }
    units_.resize(trie_bytes / sizeof(uint32_t));
    std::memcpy(units_.data(), bytes.data(), units_.size() * sizeof(uint32_t));
    replacements_ = bytes.substr(trie_bytes);
  }

  // As Hugging Face applies it: to a short grapheme as a whole, or else to each character.
  std::string operator()(std::string_view text) const {
    constexpr size_t kLongestWhole = 5;
    std::string result;
    const auto emit = [&result, before = text.size()](std::string_view bytes) {
      check_growth(before, (result += bytes).size());
    };
    while (!text.empty()) {
      std::string_view grapheme = unicode::first_grapheme(text);
      text.remove_prefix(grapheme.size());
      if (const char* whole = grapheme.size() <= kLongestWhole ? find(grapheme) : nullptr) {
        emit(whole);
        continue;
      }
      while (!grapheme.empty()) {
        const std::string_view character = unicode::first_character(grapheme);
        const char* replacement = find(character);
        emit(replacement != nullptr ? replacement : character);
        grapheme.remove_prefix(character.size());
      }
    }
    return result;
  }

 private:
  static constexpr uint32_t kIsValue = 1U << 31;
  static constexpr uint32_t kHasValue = 1U << 8;
  static constexpr uint32_t kWideOffset = 1U << 9;

  uint32_t unit(size_t index) const { return index < units_.size() ? units_[index] : kIsValue; }

  static size_t offset(uint32_t unit) {
    return (unit >> 10) << ((unit & kWideOffset) != 0 ? 8 : 0);
  }

  // The replacement of the shortest rule that starts `text`, or null.
  const char* find(std::string_view text) const {
    size_t node = offset(unit(0));
    for (const uint8_t byte : text) {
      const uint32_t child = unit(node ^ byte);
      if (byte == 0 || (child & (kIsValue | 0xFF)) != byte) break;
      node ^= byte ^ offset(child);
      if ((child & kHasValue) == 0) continue;
      const size_t start = unit(node) & ~kIsValue;
      if (start >= replacements_.size() || unicode::is_continuation(replacements_[start])) {
        fail("the tokenizer's precompiled_charsmap is damaged");
      }
      return replacements_.c_str() + start;
    }
    return nullptr;
  }

  std::vector<uint32_t> units_;
  std::string replacements_;
};

}  // namespace

void check_growth(size_t before, size_t after) {
  // Unicode's longest expansion is 11 times, and the signs for its spaces make that 13.
  constexpr size_t kMaxGrowth = 16;
  if (after > kMaxGrowth * (before + 1)) {
    fail("the tokenizer's normalizer makes the text more than {} times as long", kMaxGrowth);
  }
}

Normalizer normal_form(unicode::Form form) {
  return [form](std::string_view text) { return unicode::normalize(text, form); };
}

Normalizer replace(Pattern pattern, std::string replacement) {
  return
      [pattern = std::move(pattern), replacement = std::move(replacement)](std::string_view text) {
        std::string result;
        pattern.for_each_part(text, [&](std::string_view part, bool matched) {
          result += matched ? replacement : part;
          check_growth(text.size(), result.size());
        });
        return result;
      };
}

Normalizer prepend(std::string prefix) {
  return [prefix = std::move(prefix)](std::string_view text) {
    return text.empty() ? std::string() : prefix + std::string(text);
  };
}

std::vector<Normalizer> bert_normalizers(BertOptions options) {
  std::vector<Normalizer> steps;
  if (options.clean) {
    steps.push_back(replace(Pattern::regex(R"((?![\t\n\r])[\p{Cc}\p{Cf}\p{Co}\x{FFFD}])"), ""));
    steps.push_back(replace(Pattern::regex(R"([^\S ])"), " "));
  }
  if (options.space_ideographs) steps.push_back(surround_with_spaces(Pattern::regex(kIdeograph)));
  if (options.strip_accents) {
    steps.push_back(normal_form({}));
    steps.push_back(replace(Pattern::regex(R"(\p{Mn})"), ""));
  }
  if (options.lowercase) steps.emplace_back(unicode::lowercase);
  return steps;
}

Normalizer character_map(std::string_view bytes) { return CharacterMap(bytes); }

std::string charsmap_from_base64(std::string_view text) {
  namespace iterators = boost::archive::iterators;
  using Bytes =
      iterators::transform_width<iterators::binary_from_base64<std::string_view::iterator>, 8, 6>;
  if (text.size() % 4 != 0) fail("precompiled_charsmap is not base64");
  try {
    // Padding becomes zeros, which only end the last replacement again.
    return {Bytes(text.begin()), Bytes(text.end())};
  } catch (const iterators::dataflow_exception&) {
    fail("precompiled_charsmap is not base64");
  }
}

}  // namespace tensai::tokenizer
