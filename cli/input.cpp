#include "cli/input.hpp"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>

#include "cli/arguments.hpp"
#include "cli/output.hpp"
#include "host/support/fail.hpp"
#include "host/tokenizer/unicode.hpp"

namespace tensai::cli {
namespace {

constexpr std::string_view kStdin = "stdin";
constexpr size_t kMostMebibytes = 256;

// Up to and with the byte `last`, or to the end.
std::string read_until(int last, std::FILE* file, std::string_view origin) {
  std::string text;
  for (int byte = 0; (byte = getc_unlocked(file)) != EOF;) {
    text += static_cast<char>(byte);
    if (text.size() > kMostMebibytes << 20) fail("{} has more than {} MiB", origin, kMostMebibytes);
    if (byte == last) break;
  }
  if (std::ferror(file) != 0) fail("cannot read {}: {}", origin, std::strerror(errno));
  check_text(text, origin);
  if (text.starts_with("\uFEFF")) text.erase(0, std::strlen("\uFEFF"));
  return text;
}

std::string as_typed(std::string_view text, std::string_view origin = kStdin) {
  // UTF-16 without a byte order mark passes for UTF-8 with zeros.
  if (const size_t zero = text.find('\0'); zero != std::string_view::npos) {
    fail("{} has a zero byte at offset {}: save it as UTF-8 text", origin, zero);
  }
  std::string typed;
  for (size_t at = 0; at < text.size(); ++at) {
    if (!text.substr(at).starts_with("\r\n")) typed += text[at] == '\r' ? '\n' : text[at];
  }
  if (typed.ends_with('\n')) typed.pop_back();
  return typed;
}

}  // namespace

void check_text(std::string_view text, std::string_view origin) {
  if (const size_t valid = unicode::valid_length(text); valid < text.size()) {
    fail("{} is not UTF-8 (byte 0x{:02X} at offset {}): convert it to UTF-8", origin,
         static_cast<uint8_t>(text[valid]), valid);
  }
}

std::string read_text(const std::string& path) {
  if (path == "-") {
    if (isatty(STDIN_FILENO) != 0) remark("reading from the terminal; end with Ctrl-D");
    return read_until(EOF, stdin, kStdin);
  }
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "rb"),
                                                             std::fclose);
  if (!file) fail("cannot read {}: {}", path, std::strerror(errno));
  return read_until(EOF, file.get(), path);
}

std::string read_as_typed(const std::string& path) {
  return as_typed(read_text(path), path == "-" ? kStdin : path);
}

std::string read_prompt() { return read_as_typed("-"); }

std::optional<std::string> read_line() {
  const std::string line = read_until('\n', stdin, kStdin);
  if (line.empty()) return std::nullopt;
  return as_typed(line);
}

std::string join_words(std::span<const std::string> words, std::string (*read_stdin)()) {
  if (words.empty()) return read_stdin();
  if (std::ranges::count(words, "-") > 1)
    fail_usage("only one - can stand for stdin; quote the text");
  std::string text;
  for (const std::string& word : words) {
    check_text(word, "an argument");
    text += word == "-" ? read_stdin() : word;
    text += ' ';
  }
  text.pop_back();
  return text;
}

}  // namespace tensai::cli
