#pragma once

#include <span>

#include "cli/screen/styled_text.hpp"

namespace tensai::cli {

// Draws lines that each start with |. Cells wrap to fit the columns. If even their longest words
// do not fit, each row becomes a list of its cells. Lines that are no table are shown as text.
std::string draw_table(std::span<const std::string> lines, const Look& look);

}  // namespace tensai::cli
