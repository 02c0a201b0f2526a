#include "host/inference/speculate/lengths.hpp"

#include <algorithm>

namespace tensai {

DraftLengths choose_lengths(std::span<const Offer> offers, std::span<const double> costs) {
  // A smaller gain is within the noise of the costs.
  constexpr double kLeastChance = 0.1;
  struct Row {
    double chance;
    size_t offer;
  };
  std::vector<Row> rows;
  for (size_t index = 0; index < offers.size(); ++index) {
    double all_right = 1;
    for (const double chance : offers[index].chances) {
      all_right *= chance;
      if (all_right >= kLeastChance) rows.push_back({all_right, index});
    }
  }
  std::ranges::sort(rows, std::greater(), &Row::chance);

  auto tokens = static_cast<double>(offers.size());
  double drafting = 0;
  DraftLengths best{std::vector<size_t>(offers.size()), tokens / costs[0]};
  std::vector<size_t> lengths = best.lengths;
  for (size_t taken = 1; taken <= rows.size() && taken < costs.size(); ++taken) {
    const Row& row = rows[taken - 1];
    ++lengths[row.offer];
    tokens += row.chance;
    drafting += offers[row.offer].seconds_a_token;
    const double speed = tokens / (costs[taken] + drafting);
    if (speed > best.tokens_a_second) best = {lengths, speed};
  }
  return best;
}

}  // namespace tensai
