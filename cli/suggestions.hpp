// The ends of errors about a word that we do not know: a slip of typing, or another program's word.
#pragma once

#include "cli/arguments.hpp"

namespace tensai::cli {

// Each is empty if there is no good guess.
std::string suggest_command(std::string_view typed);
std::string suggest_flag(std::string_view typed, std::span<const FlagList> flags);

}  // namespace tensai::cli
