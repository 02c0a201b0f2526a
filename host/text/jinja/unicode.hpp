#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// Characters as Python sees them: code points. Malformed UTF-8 reads as U+FFFD.
namespace tensai::jinja {

struct Character {
  int32_t code = 0;
  size_t begin = 0;
  size_t end = 0;
};

Character character_at(std::string_view text, size_t begin);
Character character_before(std::string_view text, size_t end);
size_t count_characters(std::string_view text);
// The byte at which character `index` starts, counted from the end if negative; npos if there is
// no such character.
size_t offset_of_character(std::string_view text, int64_t index);

bool is_valid_utf8(std::string_view text);
std::string encode_utf8(int32_t code);

bool is_space(int32_t code);
bool is_word_character(int32_t code);
bool is_printable(int32_t code);
bool has_case(int32_t code);
// Case mappings may give several characters, and lowering depends on the neighbours.
std::string to_upper(int32_t code);
std::string to_lower(std::string_view text, Character character);

// The first offset from `begin` that is not in white space.
size_t skip_space(std::string_view text, size_t begin);
std::string_view without_trailing_space(std::string_view text);

}  // namespace tensai::jinja
