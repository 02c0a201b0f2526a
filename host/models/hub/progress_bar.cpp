#include "host/models/hub/progress_bar.hpp"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>

namespace tensai {

std::string progress_line(const DownloadProgress& progress, double bytes_per_second,
                          size_t columns) {
  constexpr double kMebibyte = 1 << 20;
  constexpr size_t kBarCells = 16;
  const auto received = static_cast<double>(progress.received);
  const auto total = static_cast<double>(progress.total);
  std::string figures = fmt::format(" {:.1f} MiB", received / kMebibyte);
  if (total > 0) {
    const auto filled = static_cast<size_t>(kBarCells * received / total);
    figures = fmt::format(" [{:<{}}] {:.1f}/{:.1f} MiB", std::string(filled, '='), kBarCells,
                          received / kMebibyte, total / kMebibyte);
  }
  if (bytes_per_second >= 1) {
    figures += fmt::format(" {:.1f} MiB/s", bytes_per_second / kMebibyte);
    if (received < total) {
      const auto left = static_cast<uint64_t>((total - received) / bytes_per_second);
      figures += fmt::format(" {}:{:02}", left / 60, left % 60);
    }
  }
  // A line that wrapped could not be drawn over. The name gives way first.
  figures.resize(std::min(figures.size(), columns));
  return fmt::format("{:.{}}{}", progress.file, columns - figures.size(), figures);
}

void ProgressBar::operator()(const DownloadProgress& progress) {
  using namespace std::chrono_literals;
  const Clock::time_point now = Clock::now();
  if (!started_) {
    started_ = now;
    received_at_start_ = progress.received;
  } else if (!progress.finished && now - drawn_ < 100ms) {
    return;
  }
  drawn_ = now;
  const std::chrono::duration<double> elapsed = now - *started_;
  const auto gained =
      static_cast<double>(progress.received) - static_cast<double>(received_at_start_);
  winsize window{};
  ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
  fmt::print(stderr, "\r{}\x1b[K{}",
             progress_line(progress, elapsed > 500ms ? gained / elapsed.count() : 0,
                           window.ws_col > 0 ? window.ws_col - 1 : 79),
             progress.finished ? "\n" : "");
  if (progress.finished) started_.reset();
}

}  // namespace tensai
