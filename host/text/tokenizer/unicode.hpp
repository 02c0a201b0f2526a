// Calls other than valid_length and is_valid take valid UTF-8.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <string>
#include <string_view>

namespace tensai::unicode {

// The length of the longest start of `bytes` that is whole characters.
size_t valid_length(std::string_view bytes);
inline bool is_valid(std::string_view bytes) { return valid_length(bytes) == bytes.size(); }

inline bool is_ascii(char byte) { return static_cast<uint8_t>(byte) < 0x80; }
inline bool is_continuation(char byte) { return (static_cast<uint8_t>(byte) & 0xC0) == 0x80; }

// The bytes of one character of a text that is not empty.
inline std::string_view first_character(std::string_view text) {
  return text.substr(0, std::max(1, std::countl_one(static_cast<uint8_t>(text.front()))));
}
std::string_view last_character(std::string_view text);

int32_t code_point(std::string_view character);
void append(std::string& text, int32_t code_point);

// A letter, mark, digit or connector.
bool is_word_character(std::string_view character);
// Without white space at that end.
std::string_view trim_start(std::string_view text);
std::string_view trim_end(std::string_view text);
// The bytes of the first character as a reader sees it, with its marks.
std::string_view first_grapheme(std::string_view text);

std::string lowercase(std::string_view text);

struct Form {
  bool compose = false;
  bool compatibility = false;
};

// NFD, NFC, NFKD or NFKC.
std::string normalize(std::string_view text, Form form);

}  // namespace tensai::unicode
