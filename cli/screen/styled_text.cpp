#include "cli/screen/styled_text.hpp"

#include <utf8proc.h>

#include <array>

#include "host/text/tokenizer/unicode.hpp"

namespace tensai::cli {

std::string paint(std::string_view text, Style style) {
  if (style == 0 || text.empty()) return std::string(text);
  // In the order of the styles' bits.
  constexpr std::array kCodes{"1", "2", "3", "4", "9", "36", "35"};
  std::string painted = "\x1b[";
  for (size_t bit = 0; bit < kCodes.size(); ++bit) {
    if ((style >> bit & 1) != 0) painted.append(kCodes[bit]).append(";");
  }
  painted.back() = 'm';
  return painted.append(text).append("\x1b[0m");
}

size_t character_width(int32_t code_point) {
  // This one turns a narrow symbol into an emoji, which many terminals draw wide.
  constexpr int32_t kEmojiSelector = 0xFE0F;
  if (code_point == kEmojiSelector) return 1;
  if (code_point == '\t') return 8;
  // A spacing mark has no width for utf8proc, and a cell in terminals.
  if (utf8proc_category(code_point) == UTF8PROC_CATEGORY_MC) return 1;
  return utf8proc_charwidth(code_point);
}

size_t row_width(std::string_view row) {
  size_t width = 0;
  while (!row.empty()) {
    const std::string_view character = unicode::first_character(row);
    if (character == "\x1b") {
      row.remove_prefix(std::min(row.find('m'), row.size() - 1) + 1);
    } else {
      width += character_width(unicode::code_point(character));
      row.remove_prefix(character.size());
    }
  }
  return width;
}

void StyledText::add(std::string_view text, Style style) {
  if (text.empty()) return;
  if (spans_.empty() || spans_.back().style != style) spans_.push_back({"", style});
  spans_.back().text += text;
}

void StyledText::add(const StyledText& more) {
  for (const auto& [text, style] : more.spans_) add(text, style);
}

std::string StyledText::painted() const {
  std::string all;
  for (const auto& [text, style] : spans_) all += paint(text, style);
  return all;
}

std::vector<std::string_view> split_rows(std::string_view text) {
  std::vector<std::string_view> rows;
  while (!text.empty()) {
    rows.push_back(text.substr(0, text.find('\n')));
    text.remove_prefix(std::min(rows.back().size() + 1, text.size()));
  }
  return rows;
}

std::string repeated(std::string_view text, size_t times) {
  std::string all;
  while (times-- > 0) all += text;
  return all;
}

}  // namespace tensai::cli
