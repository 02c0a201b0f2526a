#pragma once

#include "host/text/jinja/value.hpp"

// Python's string operations. Every byte of a result keeps the Source of the byte it came from.
namespace tensai::jinja {

// npos if absent.
size_t find(std::string_view text, std::string_view needle, size_t begin = 0);
std::vector<Value> characters(const Text& text);

enum class Ends { kFront, kBack, kBoth };
// Removes the characters in `set`, or white space if that is none.
Text strip(const Text& text, const Value& set, Ends ends);

// At runs of white space if `separator` is none. A negative `limit` on the cuts means no limit.
std::vector<Value> split(const Text& text, const Value& separator, int64_t limit);
// The same, with the cuts counted from the end.
std::vector<Value> split_from_end(const Text& text, const Value& separator, int64_t limit);
std::vector<Value> split_lines(const Text& text);
Text join(std::span<const Value> parts, const Text& separator);
Text replace(const Text& text, const Text& old_text, const Text& new_text, int64_t limit);

enum class Case {
  kUpper,
  kLower,
  kCapitalized,
  kTitleAfterUncased,  // str.title
  kTitleAfterSpace,    // the title filter, which also starts a word after a hyphen or bracket
};
Text change_case(const Text& text, Case target);

// str.format, with fields such as {}, {0} and {name}.
Text format(const Text& pattern, const Arguments& arguments);

}  // namespace tensai::jinja
