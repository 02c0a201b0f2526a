// Guesses at what a mistyped word was meant to be.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace tensai {

// The first of the known words that the fewest slips of typing lead to. Empty if none is near.
std::string closest_word(std::string_view typed, std::span<const std::string> known);

// The end of an error message; empty for an empty guess.
std::string did_you_mean(std::string_view guess);

}  // namespace tensai
