// Users' text. It must be UTF-8 without zero bytes, and a byte order mark is no part of it.
// Stdin can be read for only one purpose: a second is a UsageError.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace tensai::cli {

// Of a file, of stdin or of a paste.
inline constexpr size_t kMostMebibytes = 256;

// Fails, naming `origin`, unless `text` is UTF-8.
void check_text(std::string_view text, std::string_view origin);

// All of a file, or of stdin for `-`.
std::string read_text(const std::string& path);

// The same, whatever its bytes are.
std::string read_bytes(const std::string& path);

// With \n for each \r\n and each \r.
std::string with_plain_line_ends(std::string text);

// A text as it would be typed: with \n for line ends, and without the last one.
std::string read_as_typed(const std::string& path);
// Of stdin.
std::string read_prompt();

// The words with spaces between them. Stdin stands in for a `-`, and for having no words.
std::string join_words(std::span<const std::string> words, std::string (*read_stdin)());

// The same, but a pipe or a file on stdin is read in any case. Unless a `-` gives it a place, it
// comes first, with an empty line after it.
std::string join_prompt(std::span<const std::string> words);

// The lines of stdin that are not blank, each as soon as it has come.
class StdinLines {
 public:
  StdinLines();

  // Without its end, or nothing after the last.
  std::optional<std::string> next();
  // Of the latest one, from 1, counting blank lines too.
  size_t number() const { return number_; }
  // Names it in messages.
  std::string origin() const;

 private:
  size_t number_ = 0;
  bool after_return_ = false;
};

}  // namespace tensai::cli
