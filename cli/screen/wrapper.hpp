#pragma once

#include "cli/screen/styled_text.hpp"

namespace tensai::cli {

// Breaks one line into rows as it arrives: at spaces, and between the characters of Chinese and
// Japanese. A word that is longer than a row is left for the terminal to wrap, so that an address
// is still copied in one piece.
class Wrapper {
 public:
  // The margins are painted and equally wide, and count toward `columns`.
  explicit Wrapper(size_t columns, std::string first_margin = "", std::string margin = "");

  // Both append to `out` what later text cannot change.
  void add(const StyledText& text, std::string& out);
  void finish(std::string& out);

  // Whether `out` ends inside such a long word, rather than at the start of a row.
  bool overflows() const { return overflows_; }

 private:
  void add_character(std::string_view character, Style style, std::string& out);
  void end_word(std::string& out);
  void end_row(std::string& out);

  std::string margin_;  // of the row that is being filled
  std::string later_margin_;
  size_t room_;
  StyledText row_;
  size_t row_width_ = 0;
  size_t gap_ = 0;  // spaces between the row and the word
  Style gap_style_ = 0;
  StyledText word_;
  size_t word_width_ = 0;
  int32_t previous_ = ' ';
  bool overflows_ = false;
  bool has_written_ = false;
};

// A whole line, as rows that each end in \n.
std::string wrap(const StyledText& text, size_t columns, const std::string& margin = "");

}  // namespace tensai::cli
