#include "cli/chat/live_line.hpp"

#include <fmt/core.h>

#include <array>

#include "cli/output.hpp"

namespace tensai::cli {
namespace {

constexpr int kFramesPerSecond = 8;

}  // namespace

LiveLine::LiveLine() : mover_([this](const std::stop_token& stop) { keep_moving(stop); }) {}

void LiveLine::show(std::string text) {
  const std::scoped_lock lock(mutex_);
  if (text == text_) return;
  if (text_.empty()) shown_ = {};
  text_ = std::move(text);
  redraw();
  changed_.notify_one();
}

void LiveLine::hide() {
  const std::scoped_lock lock(mutex_);
  text_.clear();
  line_.clear();
}

void LiveLine::tell(std::string_view text) {
  const std::scoped_lock lock(mutex_);
  line_.clear();
  remark(text);
  redraw();
}

void LiveLine::keep_moving(const std::stop_token& stop) {
  constexpr std::chrono::milliseconds kFrame(1000 / kFramesPerSecond);
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [&] { return !text_.empty(); }) && !stop.stop_requested()) {
    changed_.wait_for(lock, stop, kFrame, [] { return false; });
    redraw();
  }
}

void LiveLine::redraw() {
  if (text_.empty()) return;
  constexpr std::array kFrames{"⠇", "⠋", "⠙", "⠸", "⠴", "⠦"};
  const double seconds = shown_.seconds();
  const char* frame = kFrames[static_cast<size_t>(seconds * kFramesPerSecond) % kFrames.size()];
  const std::string time = seconds < 1 ? "" : fmt::format(" ({} s)", static_cast<int>(seconds));
  line_.show(fmt::format("{} {}{}", frame, text_, time));
}

}  // namespace tensai::cli
