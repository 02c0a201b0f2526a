// Markdown within one line: emphasis, code and links. It is stricter than CommonMark, because
// models write code and maths without fences: 2*3*4, x^{*}, __init__ and \( stay as they are.
#pragma once

#include "cli/screen/styled_text.hpp"

namespace tensai::cli {

class InlineMarks {
 public:
  InlineMarks(const Look& look, Style style) : look_(look), style_(style) {}

  // Removes from `text` the start whose meaning is certain, and returns that as it is shown. With
  // `is_whole`, the line ends there and all of it is taken.
  StyledText take(std::string& text, bool is_whole);

 private:
  Look look_;
  Style style_;
  char before_ = ' ';
};

StyledText read_marks(std::string line, const Look& look, Style style);

}  // namespace tensai::cli
