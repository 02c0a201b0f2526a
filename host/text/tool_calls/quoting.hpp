#pragma once

#include <cstddef>

namespace tensai {

// Follows Markdown's code spans and fences, in which a model only quotes a call.
class Quoting {
 public:
  // Whether the next byte, which is no backtick, is within one.
  bool is_quoted() const {
    return toggles_fence() ? fence_ == 0 : fence_ != 0 || (span_ != 0) != toggles_span();
  }

  void add(char byte) {
    if (byte == '`') {
      ++run_;
      return;
    }
    if (toggles_fence()) {
      fence_ = fence_ == 0 ? run_ : 0;
    } else if (toggles_span()) {
      span_ = span_ == 0 ? run_ : 0;
    }
    line_has_text_ = byte != '\n' && (line_has_text_ || run_ != 0 || byte != ' ');
    if (byte == '\n') span_ = 0;
    run_ = 0;
  }

 private:
  // Models also close a fence at the end of a line of code.
  bool toggles_fence() const { return fence_ != 0 ? run_ >= fence_ : run_ >= 3 && !line_has_text_; }
  bool toggles_span() const { return fence_ == 0 && run_ != 0 && (span_ == 0 || run_ == span_); }

  // Each counts backticks: the latest, and those that opened the span or the fence.
  size_t run_ = 0;
  size_t span_ = 0;
  size_t fence_ = 0;
  bool line_has_text_ = false;
};

}  // namespace tensai
