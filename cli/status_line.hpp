#pragma once

#include <string_view>

namespace tensai::cli {

// A line of progress on stderr, if that is a terminal. It goes away with the object.
class StatusLine {
 public:
  StatusLine() = default;
  StatusLine(const StatusLine&) = delete;
  StatusLine& operator=(const StatusLine&) = delete;
  ~StatusLine() { clear(); }

  // Replaces what was shown. What does not fit in a row is left out.
  void show(std::string_view text);
  void clear();

 private:
  bool shown_ = false;
};

}  // namespace tensai::cli
