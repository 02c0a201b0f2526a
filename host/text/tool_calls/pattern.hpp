// A pattern is a convention's fixed text, with a control character for each hole in it.
#pragma once

#include <string>
#include <vector>

#include "host/text/constraint/notation.hpp"
#include "host/text/tool_calls/input.hpp"

namespace tensai {

inline constexpr char kNameHole = '\1';
inline constexpr char kKeyHole = '\3';
inline constexpr char kHoles[] = {kNameHole, kAnyWord, kKeyHole, '\0'};

// A letter, a digit, an underscore, or a part of a character outside ASCII.
bool is_in_word(uint8_t byte);
// Such as <tool_call> or [ARGS].
bool is_marker(std::string_view atom);
// Its markers, its words and each other byte. A pattern is only ever cut between two of them.
std::vector<std::string_view> atoms_of(std::string_view pattern);
// In bytes.
size_t common_start(std::string_view left, std::string_view right);
size_t common_ending(std::string_view left, std::string_view right);
std::string_view trimmed(std::string_view text);

struct Holes {
  std::string name;  // or key
  std::string word;
};

// Takes text that fits, whatever white space it has. If the pattern ends with a marker, `may_skip`
// lets anything short stand between the name and that.
Match take_pattern(Input& input, std::string_view pattern, Holes& holes, bool may_skip = false);
Match peek_pattern(Input input, std::string_view pattern);

}  // namespace tensai
