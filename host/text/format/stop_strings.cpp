#include "host/text/format/stop_strings.hpp"

#include <algorithm>
#include <utility>

namespace tensai {

std::string StopStrings::push(std::string_view piece) {
  held_ += piece;
  constexpr size_t kNowhere = std::string::npos;
  std::pair first{kNowhere, kNowhere};  // its end, and its start
  size_t certain = held_.size();
  for (const std::string& stop : stops_) {
    if (const size_t start = held_.find(stop); start != kNowhere) {
      first = std::min(first, {start + stop.size(), start});
    }
    certain = std::min(certain, unfinished_start(held_, stop));
  }
  const auto [end, start] = first;
  if (start != kNowhere) found_ = held_.substr(start, end - start);
  std::string passed = held_.substr(0, start != kNowhere ? start : certain);
  held_.erase(0, start != kNowhere ? kNowhere : certain);
  return passed;
}

std::string StopStrings::finish() { return std::exchange(held_, {}); }

size_t unfinished_start(std::string_view text, std::string_view marker) {
  size_t start = text.size() - std::min(text.size(), marker.size());
  while (!marker.starts_with(text.substr(start))) ++start;
  return start;
}

}  // namespace tensai
