#include "host/text/tokenizer/unicode.hpp"

#include <utf8proc.h>

#include <array>
#include <span>
#include <vector>

namespace tensai::unicode {
namespace {

// Negative where `bytes` does not start with a character.
utf8proc_ssize_t decode(std::string_view bytes, int32_t& point) {
  return utf8proc_iterate(reinterpret_cast<const uint8_t*>(bytes.data()), std::ssize(bytes),
                          &point);
}

// Removes the first character and returns it.
int32_t take(std::string_view& text) {
  int32_t point = 0;
  text.remove_prefix(decode(text, point));
  return point;
}

bool is_space(std::string_view character) {
  const int32_t point = code_point(character);
  const utf8proc_category_t category = utf8proc_category(point);
  return (point >= '\t' && point <= '\r') || point == 0x85 ||
         (category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP);
}

int combining_class(int32_t point) { return utf8proc_get_property(point)->combining_class; }

// utf8proc's own whole-text call orders marks by bubbling, in time quadratic in a run of them.
void decompose(std::string_view text, Form form, std::vector<int32_t>& points) {
  const auto options = static_cast<utf8proc_option_t>(UTF8PROC_DECOMPOSE |
                                                      (form.compatibility ? UTF8PROC_COMPAT : 0));
  points.clear();
  std::array<int32_t, 18> parts{};  // U+FDFA has that many
  while (!text.empty()) {
    const auto count =
        utf8proc_decompose_char(take(text), parts.data(), parts.size(), options, nullptr);
    points.insert(points.end(), parts.begin(), parts.begin() + count);
  }
  for (auto run = points.begin(); run != points.end();) {
    const auto next = std::ranges::find(run + 1, points.end(), 0, combining_class);
    if (!std::ranges::is_sorted(run, next, {}, combining_class))
      std::ranges::stable_sort(run, next, {}, combining_class);
    run = next;
  }
}

void append_composed(std::string& text, std::span<int32_t> points) {
  // utf8proc 2.8 lets a Hangul syllable swallow this vowel, so it starts a new stretch.
  constexpr int32_t kOldHangulVowel = 0x11A7;
  constexpr auto kOptions = static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | UTF8PROC_STABLE);
  while (!points.empty()) {
    const auto length =
        std::find(points.begin() + 1, points.end(), kOldHangulVowel) - points.begin();
    const auto composed = utf8proc_normalize_utf32(points.data(), length, kOptions);
    for (const int32_t point : points.first(composed)) append(text, point);
    points = points.subspan(length);
  }
}

}  // namespace

size_t valid_length(std::string_view bytes) {
  size_t length = 0;
  while (length < bytes.size()) {
    int32_t point = 0;
    const auto step = is_ascii(bytes[length]) ? 1 : decode(bytes.substr(length), point);
    if (step < 0) break;
    length += step;
  }
  return length;
}

std::string_view last_character(std::string_view text) {
  size_t start = text.size() - 1;
  while (is_continuation(text[start])) --start;
  return text.substr(start);
}

int32_t code_point(std::string_view character) { return take(character); }

void append(std::string& text, int32_t code_point) {
  std::array<uint8_t, 4> bytes{};
  text.append(reinterpret_cast<const char*>(bytes.data()),
              utf8proc_encode_char(code_point, bytes.data()));
}

bool is_word_character(std::string_view character) {
  const utf8proc_category_t category = utf8proc_category(code_point(character));
  return (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_NL) ||
         category == UTF8PROC_CATEGORY_PC || character == "\u200C" || character == "\u200D";
}

std::string_view trim_start(std::string_view text) {
  while (!text.empty() && is_space(first_character(text))) take(text);
  return text;
}

std::string_view trim_end(std::string_view text) {
  while (!text.empty() && is_space(last_character(text))) {
    text.remove_suffix(last_character(text).size());
  }
  return text;
}

std::string_view first_grapheme(std::string_view text) {
  std::string_view rest = text;
  int32_t previous = take(rest);
  int32_t state = 0;
  while (!rest.empty() && !utf8proc_grapheme_break_stateful(previous, code_point(rest), &state)) {
    previous = take(rest);
  }
  return text.substr(0, text.size() - rest.size());
}

std::string lowercase(std::string_view text) {
  std::string result;
  result.reserve(text.size());
  while (!text.empty()) {
    const int32_t point = take(text);
    append(result, utf8proc_tolower(point));
    if (point == U'İ') result += "\u0307";  // the one letter whose small form is two characters
  }
  return result;
}

std::string normalize(std::string_view text, Form form) {
  std::string result;
  result.reserve(text.size());
  std::vector<int32_t> points;
  while (true) {
    // ASCII changes only by taking the marks that follow it.
    const auto other = std::ranges::find_if_not(text, is_ascii);
    if (other == text.end()) break;
    const auto start = other == text.begin() ? other : other - 1;
    const auto end = std::find_if(other, text.end(), is_ascii);
    result.append(text.begin(), start);
    decompose({start, end}, form, points);
    if (form.compose) {
      append_composed(result, points);
    } else {
      for (const int32_t point : points) append(result, point);
    }
    text = {end, text.end()};
  }
  result += text;
  return result;
}

}  // namespace tensai::unicode
