#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

#include "host/models/hub/hub.hpp"

namespace tensai {

// One line of at most `columns` columns: the file, a bar, the amounts, the rate and the time left.
std::string progress_line(const DownloadProgress& progress, double bytes_per_second,
                          size_t columns);

// Redraws that line on stderr, which is a terminal, and leaves it standing when a file ends.
class ProgressBar {
 public:
  void operator()(const DownloadProgress& progress);

 private:
  using Clock = std::chrono::steady_clock;

  std::optional<Clock::time_point> started_;
  uint64_t received_at_start_ = 0;
  Clock::time_point drawn_;
};

}  // namespace tensai
