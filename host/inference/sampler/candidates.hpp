// The sampler's passes over a whole vocabulary. All take linear time, and ties go to the lowest id.
#pragma once

#include <span>
#include <vector>

#include "host/core/support/token.hpp"

namespace tensai {

// Fails unless the largest logit is finite and none is NaN.
Token most_likely(std::span<const float> logits);

// Sets all but the `count` largest logits to minus infinity. `count` is at least 1.
void forbid_all_but_top(std::span<float> logits, size_t count);

// The tokens still in a draw, each weighted by its probability relative to the most likely one.
class Candidates {
 public:
  // Overwrites `logits` with the weights, and goes on using that memory.
  Candidates(std::span<float> logits, float largest, float temperature);

  float weight(Token token) const { return weights_[token]; }
  double total() const;

  // The token found `share` of the way through the weights laid end to end, for a share in [0, 1).
  // Needs a total above zero, and never gives a token without weight.
  Token at_share(double share) const;

  // Drops `token` and all that rank behind it.
  void keep_ahead_of(Token token);

 private:
  void sum_blocks();

  std::span<float> weights_;
  std::vector<float> block_sums_;
};

}  // namespace tensai
