#pragma once

#include <functional>

#include "host/inference/model/model.hpp"
#include "host/workbench/evaluate/chunks.hpp"

namespace tensai {

// A mean with its standard error.
struct Estimate {
  double value = 0;
  double error = 0;
};

// How far a model's predictions are from a base model's.
struct Divergence {
  Estimate base_perplexity;
  Estimate kl;            // KL(base || model), in nats a token
  double top1_agreement;  // the share of tokens for which both have the same favourite
};

struct PerplexityResult {
  size_t chunks = 0;
  size_t tokens = 0;  // that were scored
  Estimate perplexity;
  std::optional<Divergence> divergence;
};

// The shortest chunk with two tokens to score, which an error needs.
inline constexpr size_t kShortestChunk = 5;

// Scores the second half of each chunk, so that every prediction has context. `base` may be null.
// `progress` gets the result so far after each chunk.
PerplexityResult measure_perplexity(OpenedModel& model, OpenedModel* base, const Chunks& chunks,
                                    const std::function<void(const PerplexityResult&)>& progress);

}  // namespace tensai
