#include "cli/status_line.hpp"

#include "cli/output.hpp"
#include "cli/screen/printable.hpp"
#include "cli/screen/styled_text.hpp"
#include "cli/terminal.hpp"
#include "host/text/tokenizer/unicode.hpp"

namespace tensai::cli {

void StatusLine::show(std::string_view text) {
  if (!is_screen(Stream::err)) return;
  // A line that wrapped could not be drawn over.
  std::string line = printable(text.substr(0, text.find_first_of("\n\t")));

  const size_t columns = screen_size(Stream::err).columns;
  line.resize(unicode::valid_length(std::string_view(line).substr(0, 4 * columns)));
  while (row_width(line) >= columns)
    line.resize(line.size() - unicode::last_character(line).size());
  draw('\r' + line + "\x1b[K");
  shown_ = !text.empty();
}

void StatusLine::clear() {
  if (shown_) show("");
}

}  // namespace tensai::cli
