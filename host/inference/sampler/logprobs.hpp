#pragma once

#include <span>
#include <vector>

#include "host/core/support/token.hpp"

namespace tensai {

struct Logprob {
  Token token;
  float value;
};

// What the model made of one position, before any bias, penalty, constraint or temperature.
struct Logprobs {
  Logprob chosen;
  std::vector<Logprob> top;  // the likeliest first
};

Logprobs log_probabilities(std::span<const float> logits, Token chosen, size_t top_count);

// What a logit must lose to become its token's log probability.
double log_total(std::span<const float> logits);

}  // namespace tensai
