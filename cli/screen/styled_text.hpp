// All text here is UTF-8.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tensai::cli {

// Any union of these.
using Style = unsigned;
inline constexpr Style kBold = 1, kFaint = 2, kItalic = 4, kUnderlined = 8, kStruck = 16,
                       kCodeColor = 32, kHeadingColor = 64;

// How text is to be shown.
struct Look {
  size_t columns = 80;
  bool has_styles = true;  // or else no escape sequence is written, and marks such as ** stay
  Style base = 0;

  Style with(Style style) const { return has_styles ? base | style : 0; }
};

// With escape sequences that leave the terminal in its plain style.
std::string paint(std::string_view text, Style style);

// The cells that a character takes, at most.
size_t character_width(int32_t code_point);
// The cells that one row takes, at most. It may have been painted.
size_t row_width(std::string_view row);

class StyledText {
 public:
  struct Span {
    std::string text;
    Style style;
  };

  StyledText() = default;
  explicit StyledText(std::string_view plain) { add(plain, 0); }

  void add(std::string_view text, Style style);
  void add(const StyledText& more);

  bool empty() const { return spans_.empty(); }
  const std::vector<Span>& spans() const { return spans_; }
  std::string painted() const;

 private:
  std::vector<Span> spans_;
};

// Without their ends. The last one needs none.
std::vector<std::string_view> split_rows(std::string_view text);
std::string repeated(std::string_view text, size_t times);

}  // namespace tensai::cli
