#include "host/models/hub/suggestion.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "host/models/hub/names.hpp"

namespace tensai {
namespace {

// A slip adds, drops or changes a letter, or swaps two neighbours.
size_t count_slips(std::string_view a, std::string_view b) {
  std::vector slips(a.size() + 1, std::vector<size_t>(b.size() + 1));
  for (size_t i = 0; i <= a.size(); ++i) {
    for (size_t j = 0; j <= b.size(); ++j) {
      size_t& fewest = slips[i][j] = i + j;
      if (i == 0 || j == 0) continue;
      fewest = std::min({slips[i - 1][j] + 1, slips[i][j - 1] + 1,
                         slips[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        fewest = std::min(fewest, slips[i - 2][j - 2] + 1);
      }
    }
  }
  return slips.back().back();
}

}  // namespace

std::string closest_word(std::string_view typed, std::span<const std::string> known) {
  std::string closest;
  size_t too_many = std::min<size_t>(typed.size() / 3, 2) + 1;
  for (const std::string& word : known) {
    if (typed.size() >= word.size() + too_many) continue;
    const size_t slips = count_slips(lower_case(typed), lower_case(word));
    if (slips >= too_many) continue;
    too_many = slips;
    closest = word;
  }
  return closest;
}

std::string did_you_mean(std::string_view guess) {
  return guess.empty() ? "" : fmt::format(" (did you mean {}?)", guess);
}

}  // namespace tensai
