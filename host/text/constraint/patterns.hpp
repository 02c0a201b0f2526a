#pragma once

#include <optional>
#include <string_view>

#include "host/text/constraint/rules.hpp"

namespace tensai {

// Strings in which a regular expression finds a match, without their quotes. Nothing
// if the expression is malformed or uses lookaround, back references, \p or a character past
// U+FFFF.
// The length holds too if the expression repeats one class.
std::optional<Rule> pattern_rule(Rules& rules, std::string_view pattern, const Notation& notation,
                                 Count length);

// The expression for a JSON Schema format, or nothing.
std::optional<std::string> format_pattern(std::string_view format);

}  // namespace tensai
