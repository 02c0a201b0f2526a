#include "cli/output.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstring>

#include "cli/screen/printable.hpp"
#include "host/core/support/fail.hpp"

namespace tensai::cli {
namespace {

// False, with errno set, if it fails.
bool write_all(int descriptor, std::string_view text) {
  while (!text.empty()) {
    const ssize_t written = TEMP_FAILURE_RETRY(write(descriptor, text.data(), text.size()));
    if (written < 0) return false;
    text.remove_prefix(written);
  }
  return true;
}

}  // namespace

void guard_standard_streams() {
  // A write to a closed pipe, or past `ulimit -f`, then fails like any other.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  // Open the wrong way round, a stream still fails as a closed one does.
  for (const int descriptor : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(descriptor, F_GETFD) < 0)
      open("/dev/null", descriptor == STDIN_FILENO ? O_WRONLY : O_RDONLY);
  }
}

void print(std::string_view text) {
  if (write_all(STDOUT_FILENO, text)) return;
  if (errno == EPIPE) throw OutputClosed();
  fail("cannot write the output: {}", std::strerror(errno));
}

void print_line(std::string_view text) { print(std::string(text) + '\n'); }

void print_table(const Table& table) {
  std::vector<size_t> widths(table.front().size() - 1);  // The last column is not padded.
  for (const auto& row : table) {
    for (size_t i = 0; i < widths.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  for (const auto& row : table) {
    std::string line;
    for (size_t i = 0; i < widths.size(); ++i) line += fmt::format("{:{}}", row[i], widths[i] + 2);
    print_line(line + row.back());
  }
}

void remark(std::string_view text) {
  // Messages quote files that anyone may have written, which must not steer the terminal.
  draw(printable(text) + '\n');
}

void draw(std::string_view bytes) { write_all(STDERR_FILENO, bytes); }

}  // namespace tensai::cli
