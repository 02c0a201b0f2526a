#include "cli/input.hpp"

#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>
#include <utility>

#include "cli/arguments.hpp"
#include "cli/output.hpp"
#include "host/core/support/fail.hpp"
#include "host/inference/cluster/ring.hpp"
#include "host/text/tokenizer/unicode.hpp"

namespace tensai::cli {
namespace {

enum class Extent { line, all };

bool is_stdin_claimed = false;

void claim_stdin() {
  if (std::exchange(is_stdin_claimed, true)) {
    fail_usage("only one - or missing text can stand for stdin: name a file, or quote the text");
  }
  if (isatty(STDIN_FILENO) != 0) remark("reading from the terminal; end with Ctrl-D");
}

bool is_stdin_redirected() {
  // mpirun passes its own stdin on through a pipe, even if that is a terminal.
  const std::string launcher = fmt::format("/proc/{}/fd/0", getppid());
  struct stat status{};
  if ((Ring::is_launched() ? stat(launcher.c_str(), &status) : fstat(STDIN_FILENO, &status)) != 0) {
    return false;
  }
  return S_ISFIFO(status.st_mode) || S_ISREG(status.st_mode) || S_ISSOCK(status.st_mode);
}

// A script may have left a pipe open that it never writes to.
void tell_if_stdin_is_silent() {
  constexpr int kPatienceMilliseconds = 3000;
  pollfd input{.fd = STDIN_FILENO, .events = POLLIN};
  if (poll(&input, 1, kPatienceMilliseconds) != 0) return;
  remark("waiting for stdin, which is read with the prompt; to leave it out, add </dev/null");
}

// A line comes with the \n or \r that ends it.
std::string read(Extent extent, std::FILE* file, std::string_view origin) {
  std::string text;
  int byte = 0;
  while ((byte = getc_unlocked(file)) != EOF && byte != 0) {
    text += static_cast<char>(byte);
    if (text.size() > kMostMebibytes << 20) fail("{} has more than {} MiB", origin, kMostMebibytes);
    if (extent == Extent::line && (byte == '\n' || byte == '\r')) break;
  }
  if (std::ferror(file) != 0) fail("cannot read {}: {}", origin, std::strerror(errno));
  check_text(text, origin);
  // UTF-16 without a byte order mark passes for UTF-8 with zeros.
  if (byte == 0)
    fail("{} has a zero byte at offset {}: save it as UTF-8 text", origin, text.size());
  if (text.starts_with("\uFEFF")) text.erase(0, std::strlen("\uFEFF"));
  return text;
}

std::string read_binary(std::FILE* file, std::string_view origin) {
  std::string bytes;
  std::array<char, 1 << 16> block;
  while (const size_t count = std::fread(block.data(), 1, block.size(), file)) {
    bytes.append(block.data(), count);
    if (bytes.size() > kMostMebibytes << 20)
      fail("{} has more than {} MiB", origin, kMostMebibytes);
  }
  if (std::ferror(file) != 0) fail("cannot read {}: {}", origin, std::strerror(errno));
  return bytes;
}

template <class Read>
std::string with_file(const std::string& path, Read read_all) {
  if (path.empty()) fail_usage("a file's name is empty");
  if (path == "-") {
    claim_stdin();
    return read_all(stdin, "stdin");
  }
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "rb"),
                                                             std::fclose);
  if (!file) fail("cannot read {}: {}", path, std::strerror(errno));
  return read_all(file.get(), path);
}

}  // namespace

void check_text(std::string_view text, std::string_view origin) {
  if (const size_t valid = unicode::valid_length(text); valid < text.size()) {
    fail("{} is not UTF-8 (byte 0x{:02X} at offset {}): convert it to UTF-8", origin,
         static_cast<uint8_t>(text[valid]), valid);
  }
}

std::string read_text(const std::string& path) {
  return with_file(path, [](std::FILE* file, std::string_view origin) {
    return read(Extent::all, file, origin);
  });
}

std::string read_bytes(const std::string& path) { return with_file(path, read_binary); }

std::string with_plain_line_ends(std::string text) {
  size_t kept = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '\r' || text[at + 1] != '\n') text[kept++] = text[at] == '\r' ? '\n' : text[at];
  }
  text.resize(kept);
  return text;
}

std::string read_as_typed(const std::string& path) {
  std::string text = with_plain_line_ends(read_text(path));
  if (text.ends_with('\n')) text.pop_back();
  return text;
}

std::string read_prompt() { return read_as_typed("-"); }

std::string join_words(std::span<const std::string> words, std::string (*read_stdin)()) {
  if (words.empty()) return read_stdin();
  std::string text;
  for (const std::string& word : words) {
    check_text(word, "an argument");
    text += word == "-" ? read_stdin() : word;
    text += ' ';
  }
  text.pop_back();
  return text;
}

std::string join_prompt(std::span<const std::string> words) {
  std::string text = join_words(words, read_prompt);
  if (is_stdin_claimed || !is_stdin_redirected()) return text;
  tell_if_stdin_is_silent();
  const std::string piped = read_prompt();
  return piped.empty() || text.empty() ? piped + text : piped + "\n\n" + text;
}

StdinLines::StdinLines() { claim_stdin(); }

std::optional<std::string> StdinLines::next() {
  while (std::feof(stdin) == 0) {
    ++number_;
    std::string line = read(Extent::line, stdin, origin() + " of stdin");
    if (std::exchange(after_return_, line.ends_with('\r')) && line == "\n") --number_;
    if (line.ends_with('\n') || line.ends_with('\r')) line.pop_back();
    if (!unicode::trim_start(line).empty()) return line;
  }
  return std::nullopt;
}

std::string StdinLines::origin() const { return fmt::format("line {}", number_); }

}  // namespace tensai::cli
