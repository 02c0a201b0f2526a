#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace tensai {

// The draft that one reply could add to a step.
struct Offer {
  std::vector<double> chances;  // of each token being right, if those before it are
  double seconds_a_token = 0;   // to make it
};

struct DraftLengths {
  std::vector<size_t> lengths;  // one for each offer
  double tokens_a_second = 0;   // expected
};

// How much of each offer to take, for the most tokens a second. `costs` has the seconds of a step
// with no drafted row, with one, and so on.
DraftLengths choose_lengths(std::span<const Offer> offers, std::span<const double> costs);

}  // namespace tensai
