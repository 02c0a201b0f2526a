#pragma once

#include <condition_variable>
#include <mutex>
#include <string>
#include <thread>

#include "cli/status_line.hpp"
#include "host/inference/model/stopwatch.hpp"

namespace tensai::cli {

// A status line that keeps moving while the program is busy, with the seconds since it appeared.
// The cursor must be at the start of a row. Any thread may call it.
class LiveLine {
 public:
  LiveLine();

  void show(std::string text);
  void hide();
  // As `remark`, above the line.
  void tell(std::string_view text);

 private:
  void keep_moving(const std::stop_token& stop);
  void redraw();

  std::mutex mutex_;
  std::condition_variable_any changed_;
  StatusLine line_;
  std::string text_;  // empty while it is hidden
  Stopwatch shown_;
  std::jthread mover_;
};

}  // namespace tensai::cli
