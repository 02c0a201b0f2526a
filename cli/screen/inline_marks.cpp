#include "cli/screen/inline_marks.hpp"

#include <algorithm>

namespace tensai::cli {
namespace {

// A mark that is not closed within so many bytes is text. This bounds the work for each byte.
constexpr size_t kLongestMarked = 1024;
constexpr size_t kNowhere = std::string_view::npos;

bool is_letter_or_digit(char byte) {
  return (byte >= '0' && byte <= '9') || ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z');
}

bool is_one_of(char byte, std::string_view set) { return set.contains(byte); }

// The text from a possible mark on. It notes any look past its end, where more may come.
class Ahead {
 public:
  explicit Ahead(std::string_view text) : text_(text) {}

  bool has(size_t at) {
    saw_end_ |= at >= text_.size();
    return at < text_.size();
  }
  char operator[](size_t at) { return has(at) ? text_[at] : ' '; }
  size_t run(size_t at) {
    size_t end = at;
    while (has(end) && text_[end] == text_[at]) ++end;
    return end - at;
  }
  size_t find(std::string_view any_of, size_t from) {
    const size_t found = text_.find_first_of(any_of, from);
    return has(found) ? found : kNowhere;
  }
  bool spells(size_t at, std::string_view word) {
    return std::ranges::all_of(word, [&](char letter) { return (*this)[at++] == letter; });
  }
  std::string_view between(size_t first, size_t end) const {
    return text_.substr(first, end - first);
  }
  bool saw_end() const { return saw_end_; }

 private:
  std::string_view text_;
  bool saw_end_ = false;
};

struct Marked {
  size_t length;
  std::string_view inside;
  Style style = 0;
  bool has_marks = false;  // inside
  std::string_view address;
};

Marked as_written(const Ahead& text, size_t length) { return {length, text.between(0, length)}; }

// Where the backticks that match those at `at` start.
size_t code_end(Ahead& text, size_t at) {
  const size_t ticks = text.run(at);
  for (at = text.find("`", at + ticks); at != kNowhere; at = text.find("`", at + text.run(at))) {
    if (text.run(at) == ticks) break;
  }
  return at;
}

Marked read_code(Ahead& text) {
  const size_t ticks = text.run(0);
  const size_t end = code_end(text, 0);
  if (end == kNowhere) return as_written(text, ticks);
  return {end + ticks, text.between(ticks, end), kCodeColor};
}

bool opens_emphasis(char before, char after) {
  return !is_letter_or_digit(before) && !is_one_of(before, "^)]/") &&
         !is_one_of(after, " \t)]},;:/");
}

Marked read_emphasis(Ahead& text, char before) {
  const char mark = text[0];
  const size_t marks = text.run(0);
  const bool is_known = mark == '*' ? marks <= 3 : marks == (mark == '~' ? 2 : 1);
  if (!is_known || !opens_emphasis(before, text[marks])) return as_written(text, marks);
  const Style style = mark == '~' ? kStruck : (marks != 2 ? kItalic : 0) | (marks > 1 ? kBold : 0);
  const std::string stops{mark, '`', '\\'};
  size_t inner = 0;  // marks that were opened inside
  for (size_t at = marks; (at = text.find(stops, at)) != kNowhere;) {
    const size_t run = text.run(at);
    if (text[at] == '\\') {
      at += 2;
    } else if (text[at] == '`') {
      const size_t end = code_end(text, at);
      at = (end == kNowhere ? at : end) + run;
    } else {
      const bool closes =
          !is_one_of(text[at - 1], " \t([{^") && (run > 1 || !is_letter_or_digit(text[at + run]));
      if (closes && run == inner + marks)
        return {at + run, text.between(marks, at + inner), style, true};
      if (closes) {
        inner -= std::min(inner, run);
      } else if (opens_emphasis(text[at - 1], text[at + run])) {
        inner += run;
      }
      at += run;
    }
  }
  return as_written(text, marks);
}

// Only to the web, since a[i](x) is no link.
Marked read_link(Ahead& text) {
  const size_t middle = text.find("[]", 1);
  if (middle == kNowhere || !text.spells(middle, "](http")) return as_written(text, 1);
  size_t depth = 0;
  for (size_t at = middle + 1; (at = text.find("() ", at)) != kNowhere && text[at] != ' '; ++at) {
    depth = text[at] == '(' ? depth + 1 : depth - 1;
    if (depth == 0)
      return {at + 1, text.between(1, middle), kUnderlined, true, text.between(middle + 2, at)};
  }
  return as_written(text, 1);
}

Marked read_mark(Ahead& text, char before) {
  if (text[0] == '`') return read_code(text);
  if (text[0] == '[') return read_link(text);
  if (text[0] != '\\') return read_emphasis(text, before);
  return is_one_of(text[1], "*_`#") ? Marked{2, text.between(1, 2)} : as_written(text, 1);
}

// Returns how many bytes it has read.
size_t read_styled(std::string_view text, char before, bool is_whole, Style style,
                   StyledText& shown) {
  size_t at = 0;
  while (true) {
    const size_t mark = std::min(text.find_first_of("`*_~[\\", at), text.size());
    shown.add(text.substr(at, mark - at), style);
    if (mark == text.size()) return mark;
    Ahead ahead(text.substr(mark, kLongestMarked));
    const Marked found = read_mark(ahead, mark == 0 ? before : text[mark - 1]);
    if (ahead.saw_end() && !is_whole && text.size() - mark < kLongestMarked) return mark;
    if (found.has_marks) {
      read_styled(found.inside, ' ', true, style | found.style, shown);
    } else {
      shown.add(found.inside, style | found.style);
    }
    if (!found.address.empty() && found.address != found.inside)
      shown.add(" (" + std::string(found.address) + ')', style | kFaint);
    at = mark + found.length;
  }
}

}  // namespace

StyledText InlineMarks::take(std::string& text, bool is_whole) {
  StyledText shown;
  size_t taken = text.size();
  if (look_.has_styles) {
    taken = read_styled(text, before_, is_whole, look_.with(style_), shown);
  } else {
    shown.add(text, 0);
  }
  if (taken > 0) before_ = text[taken - 1];
  text.erase(0, taken);
  return shown;
}

StyledText read_marks(std::string line, const Look& look, Style style) {
  return InlineMarks(look, style).take(line, true);
}

}  // namespace tensai::cli
