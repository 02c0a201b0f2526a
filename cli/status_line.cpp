#include "cli/status_line.hpp"

#include <unistd.h>

#include <cstdio>

namespace tensai::cli {

void StatusLine::show(std::string_view text) {
  if (isatty(STDERR_FILENO) == 0) return;
  std::fprintf(stderr, "\r%.*s\x1b[K", static_cast<int>(text.size()), text.data());
  shown_ = !text.empty();
}

void StatusLine::clear() {
  if (shown_) show("");
}

}  // namespace tensai::cli
