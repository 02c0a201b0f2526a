#include "host/inference/speculate/step_costs.hpp"

#include <algorithm>

namespace tensai {
namespace {

constexpr size_t kRemembered = 256;
// Until it is measured, a pass over the weights is taken to cost as much as this many rows.
constexpr double kRowsInAPass = 20;

}  // namespace

void StepCosts::record(size_t rows, double seconds) {
  if (rows > kMostRows) return;
  recent_.push_back({rows, seconds});
  update_median(rows);
  if (recent_.size() <= kRemembered) return;
  const size_t oldest = recent_.front().rows;
  recent_.pop_front();
  update_median(oldest);
}

void StepCosts::update_median(size_t rows) {
  std::vector<double> seconds;
  for (const Timing& timing : recent_) {
    if (timing.rows == rows) seconds.push_back(timing.seconds);
  }
  std::ranges::sort(seconds);
  // One timing is not believed: if it were a slow one, that count would not be tried again.
  medians_[rows] = seconds.size() < 2 ? 0 : seconds[(seconds.size() - 1) / 2];
}

std::vector<double> StepCosts::from(size_t rows) const {
  if (rows > kMostRows || medians_[rows] == 0) return {};
  std::vector<double> costs{medians_[rows]};
  const auto draw_line = [&](size_t last, double slope) {
    while (costs.size() <= last) costs.push_back(costs.back() + slope);
  };
  for (size_t extra = 1; rows + extra <= kMostRows; ++extra) {
    if (medians_[rows + extra] == 0) continue;
    const double rise = std::max(medians_[rows + extra], costs.front()) - costs.back();
    draw_line(extra, rise / static_cast<double>(extra + 1 - costs.size()));
  }
  const double assumed = costs.front() / (kRowsInAPass + static_cast<double>(rows));
  const double seen = (costs.back() - costs.front()) / static_cast<double>(costs.size());
  draw_line(kMostRows - rows, std::max(assumed, seen));
  return costs;
}

}  // namespace tensai
