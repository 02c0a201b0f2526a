#include "host/inference/sampler/logprobs.hpp"

#include <algorithm>
#include <cmath>

#include "host/inference/sampler/candidates.hpp"

namespace tensai {

double log_total(std::span<const float> logits) {
  const float largest = logits[most_likely(logits)];
  std::vector<float> weights(logits.begin(), logits.end());
  return largest + std::log(Candidates(weights, largest, 1).total());
}

Logprobs log_probabilities(std::span<const float> logits, Token chosen, size_t top_count) {
  const double total = log_total(logits);
  const auto of = [&](Token token) {
    return Logprob{token, static_cast<float>(logits[token] - total)};
  };

  Logprobs result{of(chosen)};
  std::vector<Logprob>& top = result.top;
  for (Token token = 0; top_count != 0 && token < std::ssize(logits); ++token) {
    const Logprob next = of(token);
    if (top.size() == top_count) {
      if (next.value <= top.back().value) continue;
      top.pop_back();
    }
    top.insert(std::ranges::upper_bound(top, next.value, std::greater(), &Logprob::value), next);
  }
  return result;
}

}  // namespace tensai
