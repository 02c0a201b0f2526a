// Markdown for a terminal, while it arrives. CommonMark's libraries need a whole document, in which
// a later line can change an earlier one that has scrolled away. Here each line stands as written.
#pragma once

#include <optional>

#include "cli/screen/inline_marks.hpp"
#include "cli/screen/wrapper.hpp"

namespace tensai::cli {

// What it returns does not depend on how the text is cut into pieces. Code is neither wrapped nor
// given a margin, so that it is copied as it was written.
class Markdown {
 public:
  explicit Markdown(const Look& look) : look_(look) {}

  // From the next line on.
  void set_columns(size_t columns) { look_.columns = columns; }

  // Takes whole characters of `printable` text, and returns the output that is now settled.
  std::string add(std::string_view text);
  // The rest, up to the start of a row.
  std::string finish();

  // How the text that is not settled looks so far: rows that fit the columns, to be shown after the
  // settled output and erased again. If there are any, that output ends at the start of a row.
  std::vector<std::string> draft() const;

 private:
  struct Fence {
    char mark;
    size_t length;
    size_t indent;
  };
  struct Prose {
    InlineMarks marks;
    Wrapper wrapper;
  };

  void advance(bool is_whole, std::string& out);
  // These two decide what the held text starts, unless they need more of it.
  void start_fenced_line(bool is_whole, std::string& out);
  void start_line(bool is_whole, std::string& out);
  void start_prose(size_t indent, size_t columns_of_indent);
  void end_table(std::string& out);
  void start_block(std::string& out);

  Look look_;
  std::string held_;  // of the current line
  // At most one of these two is set, once the line's kind is known.
  std::optional<Prose> prose_;
  bool is_code_line_ = false;
  std::optional<Fence> fence_;
  std::vector<std::string> table_;
  bool in_list_ = false;
  bool has_started_ = false;
  bool owes_blank_row_ = false;
};

}  // namespace tensai::cli
