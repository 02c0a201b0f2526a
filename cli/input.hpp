// Users' text. It must be UTF-8, and a byte order mark is no part of it.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace tensai::cli {

// Fails, naming `origin`, unless `text` is UTF-8.
void check_text(std::string_view text, std::string_view origin);

// All of a file, or of stdin for `-`.
std::string read_text(const std::string& path);

// The same as it would be typed: with \n for line ends, and without the last one.
std::string read_as_typed(const std::string& path);
// Of stdin.
std::string read_prompt();

// The next line of stdin without its end, or nothing after the last.
std::optional<std::string> read_line();

// The words with spaces between them. Stdin stands in for a `-`, and for having no words.
std::string join_words(std::span<const std::string> words, std::string (*read_stdin)());

}  // namespace tensai::cli
