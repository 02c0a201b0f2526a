// What holds of any reply that is shown as Markdown.
#pragma once

#include <cctype>

#include "cli/screen/markdown.hpp"
#include "cli/screen/printable.hpp"
#include "host/text/tokenizer/unicode.hpp"
#include "tests/fuzz/target.hpp"

namespace tensai::test {

inline std::string rendered(std::string_view text, const cli::Look& look) {
  cli::Markdown markdown(look);
  const std::string settled = markdown.add(text);
  return settled + markdown.finish();
}

// Fails for any control character but \n, \t and those of a change of style.
inline std::string without_styles(std::string_view shown) {
  std::string text;
  while (!shown.empty()) {
    if (shown.starts_with("\x1b[")) {
      const size_t end = shown.find_first_not_of("0123456789;", 2);
      fuzz::require(end != shown.npos && shown[end] == 'm', "an escape sequence sets a style");
      shown.remove_prefix(end + 1);
      continue;
    }
    const std::string_view character = unicode::first_character(shown);
    const int32_t point = unicode::code_point(character);
    fuzz::require(point == '\n' || point == '\t' || (point >= ' ' && point < 0x7F) || point > 0x9F,
                  "no control character is written");
    text += character;
    shown.remove_prefix(character.size());
  }
  return text;
}

// The reply is UTF-8, and arrives in pieces of so many characters.
inline void check_streaming(const std::string& reply, const cli::Look& look, size_t piece_length) {
  const std::string text = cli::printable_reply(reply);
  cli::Markdown markdown(look);
  std::string shown;
  for (std::string_view rest = text; !rest.empty();) {
    size_t size = 0;
    for (size_t count = 0; count < piece_length && size < rest.size(); ++count)
      size += unicode::first_character(rest.substr(size)).size();
    shown += markdown.add(rest.substr(0, size));
    rest.remove_prefix(size);
    for (const std::string& row : markdown.draft()) {
      fuzz::require(shown.empty() || shown.ends_with('\n'), "a draft starts a row");
      fuzz::require(cli::row_width(row) <= look.columns, "a draft fits");
    }
  }
  shown += markdown.finish();
  fuzz::require(shown == rendered(text, look), "pieces give what the whole gives");
  fuzz::require(shown.empty() || shown.ends_with('\n'), "the last row is ended");
  fuzz::require(unicode::is_valid(shown), "no character is cut");
  fuzz::require(look.has_styles || !shown.contains('\x1b'), "plain text has no escape sequence");

  // Tables reorder and repeat cells, and a link to its own text shows that once.
  const std::string visible = without_styles(shown);
  for (const char byte : text) {
    if (std::isalnum(static_cast<uint8_t>(byte)) != 0)
      fuzz::require(visible.contains(byte), "no letter is lost");
  }
  if (text.contains('|') || text.contains("](http")) return;
  const auto letters = [](std::string all) {
    std::erase_if(all, [](char byte) { return std::isalnum(static_cast<uint8_t>(byte)) == 0; });
    return all;
  };
  fuzz::require(letters(visible) == letters(text), "the letters stay in order");
}

}  // namespace tensai::test
