#include "host/text/jinja/unicode.hpp"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <span>

#include "host/text/jinja/sandbox.hpp"

namespace tensai::jinja {
namespace {

bool starts_character(char byte) { return (static_cast<unsigned char>(byte) & 0xC0) != 0x80; }

// Negative if `bytes` is not exactly one character.
int32_t decode(std::string_view bytes) {
  int32_t code = -1;
  const auto size = static_cast<utf8proc_ssize_t>(bytes.size());
  const auto* data = reinterpret_cast<const utf8proc_uint8_t*>(bytes.data());
  return utf8proc_iterate(data, size, &code) == size ? code : -1;
}

Character read(std::string_view text, size_t begin, size_t end) {
  const int32_t code = decode(text.substr(begin, end - begin));
  return {.code = code < 0 ? 0xFFFD : code, .begin = begin, .end = end};
}

size_t next_start(std::string_view text, size_t offset) {
  do {
    ++offset;
  } while (offset < text.size() && !starts_character(text[offset]));
  return offset;
}

size_t previous_start(std::string_view text, size_t offset) {
  do {
    --offset;
  } while (offset > 0 && !starts_character(text[offset]));
  return offset;
}

}  // namespace

Character character_at(std::string_view text, size_t begin) {
  return read(text, begin, next_start(text, begin));
}

Character character_before(std::string_view text, size_t end) {
  return read(text, previous_start(text, end), end);
}

size_t count_characters(std::string_view text) {
  Sandbox::scan(text.size());
  return text.empty() ? 0 : 1 + std::count_if(text.begin() + 1, text.end(), starts_character);
}

size_t offset_of_character(std::string_view text, int64_t index) {
  const size_t start = index < 0 ? text.size() : 0;
  size_t offset = start;
  for (; index < 0 && offset > 0; ++index) offset = previous_start(text, offset);
  for (; index > 0 && offset < text.size(); --index) offset = next_start(text, offset);
  Sandbox::scan(std::max(start, offset) - std::min(start, offset));
  return index == 0 && offset < text.size() ? offset : std::string_view::npos;
}

bool is_valid_utf8(std::string_view text) {
  for (size_t begin = 0, end = 0; begin < text.size(); begin = end) {
    end = next_start(text, begin);
    if (decode(text.substr(begin, end - begin)) < 0) return false;
  }
  return true;
}

std::string encode_utf8(int32_t code) {
  std::array<utf8proc_uint8_t, 4> bytes{};
  return {bytes.begin(), bytes.begin() + utf8proc_encode_char(code, bytes.data())};
}

bool is_space(int32_t code) {
  const utf8proc_property_t& property = *utf8proc_get_property(code);
  return property.category == UTF8PROC_CATEGORY_ZS ||
         property.bidi_class == UTF8PROC_BIDI_CLASS_WS ||
         property.bidi_class == UTF8PROC_BIDI_CLASS_B ||
         property.bidi_class == UTF8PROC_BIDI_CLASS_S;
}

bool is_word_character(int32_t code) {
  const char group = utf8proc_category_string(code)[0];
  return code == '_' || group == 'L' || group == 'N';
}

bool is_printable(int32_t code) {
  const char group = *utf8proc_category_string(code);
  return code == ' ' || (group != 'C' && group != 'Z');
}

bool has_case(int32_t code) {
  const utf8proc_category_t category = utf8proc_category(code);
  return category == UTF8PROC_CATEGORY_LU || category == UTF8PROC_CATEGORY_LL ||
         category == UTF8PROC_CATEGORY_LT;
}

std::string to_upper(int32_t code) {
  if (utf8proc_category(code) == UTF8PROC_CATEGORY_LU) return encode_utf8(code);
  // utf8proc maps one character to one; folding first spells out those like ß and ﬁ.
  std::array<int32_t, 4> folded{};
  const utf8proc_ssize_t count =
      utf8proc_decompose_char(code, folded.data(), folded.size(), UTF8PROC_CASEFOLD, nullptr);
  std::string upper;
  for (const int32_t part : std::span(folded).first(count)) {
    upper += encode_utf8(utf8proc_toupper(part));
  }
  return upper;
}

std::string to_lower(std::string_view text, Character character) {
  if (character.code == U'İ') return "i\u0307";
  if (character.code == U'Σ') {
    const bool after_letter =
        character.begin > 0 && has_case(character_before(text, character.begin).code);
    const bool before_letter =
        character.end < text.size() && has_case(character_at(text, character.end).code);
    if (after_letter && !before_letter) return "ς";
  }
  return encode_utf8(utf8proc_tolower(character.code));
}

size_t skip_space(std::string_view text, size_t begin) {
  while (begin < text.size()) {
    const Character character = character_at(text, begin);
    if (!is_space(character.code)) break;
    begin = character.end;
  }
  return begin;
}

std::string_view without_trailing_space(std::string_view text) {
  while (!text.empty()) {
    const Character character = character_before(text, text.size());
    if (!is_space(character.code)) break;
    text = text.substr(0, character.begin);
  }
  return text;
}

}  // namespace tensai::jinja
