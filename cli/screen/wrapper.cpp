#include "cli/screen/wrapper.hpp"

#include <utf8proc.h>

#include <utility>

#include "host/text/tokenizer/unicode.hpp"

namespace tensai::cli {
namespace {

bool is_ideographic(int32_t point) {
  // Korean is wide too, but has spaces between its words.
  const bool is_hangul = point >= 0xAC00 && point <= 0xD7A3;
  return !is_hangul && utf8proc_charwidth(point) == 2 &&
         utf8proc_category(point) != UTF8PROC_CATEGORY_SO;
}

// No row starts with a full stop or ends with an opening bracket.
bool may_break_between(int32_t before, int32_t after) {
  if (!is_ideographic(before) && !is_ideographic(after)) return false;
  const utf8proc_category_t next = utf8proc_category(after);
  const bool clings =
      next == UTF8PROC_CATEGORY_PO || next == UTF8PROC_CATEGORY_PE || next == UTF8PROC_CATEGORY_PF;
  const utf8proc_category_t last = utf8proc_category(before);
  return !clings && last != UTF8PROC_CATEGORY_PS && last != UTF8PROC_CATEGORY_PI &&
         utf8proc_grapheme_break(before, after);
}

}  // namespace

Wrapper::Wrapper(size_t columns, std::string first_margin, std::string margin)
    : margin_(std::move(first_margin)),
      later_margin_(std::move(margin)),
      room_(columns - std::min(columns, row_width(margin_))) {}

void Wrapper::add(const StyledText& text, std::string& out) {
  for (const StyledText::Span& span : text.spans()) {
    for (std::string_view rest = span.text; !rest.empty();) {
      const std::string_view character = unicode::first_character(rest);
      add_character(character, span.style, out);
      rest.remove_prefix(character.size());
    }
  }
}

void Wrapper::finish(std::string& out) {
  end_word(out);
  if (!row_.empty() || !has_written_) end_row(out);
}

void Wrapper::add_character(std::string_view character, Style style, std::string& out) {
  const int32_t point = unicode::code_point(character);
  const bool is_space = point == ' ' || point == '\t';
  if (is_space || may_break_between(previous_, point)) end_word(out);
  previous_ = point;
  if (is_space) {
    gap_ += row_.empty() ? 0 : point == '\t' ? 4 : 1;
    gap_style_ = style;
    return;
  }
  if (overflows_) {
    out += paint(character, style);
    return;
  }
  word_.add(character, style);
  word_width_ += character_width(point);
  if (!row_.empty() && row_width_ + gap_ + word_width_ > room_) end_row(out);
  if (word_width_ > room_) {
    out += std::exchange(margin_, "") + std::exchange(word_, {}).painted();
    word_width_ = 0;
    overflows_ = true;
  }
}

void Wrapper::end_word(std::string& out) {
  if (std::exchange(overflows_, false)) end_row(out);
  if (word_.empty()) return;
  row_.add(std::string(gap_, ' '), gap_style_);
  row_.add(std::exchange(word_, {}));
  row_width_ += std::exchange(gap_, 0) + std::exchange(word_width_, 0);
}

void Wrapper::end_row(std::string& out) {
  out += std::exchange(margin_, later_margin_) + std::exchange(row_, {}).painted() + '\n';
  row_width_ = gap_ = 0;
  has_written_ = true;
}

std::string wrap(const StyledText& text, size_t columns, const std::string& margin) {
  std::string rows;
  Wrapper wrapper(columns, margin, margin);
  wrapper.add(text, rows);
  wrapper.finish(rows);
  return rows;
}

}  // namespace tensai::cli
