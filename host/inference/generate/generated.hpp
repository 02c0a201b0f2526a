#pragma once

#include <string>

#include "host/inference/generate/reply.hpp"
#include "host/inference/speculate/speculator.hpp"

namespace tensai {

// A finished reply, and what it cost.
struct Generated {
  Reply reply;
  size_t prompt_tokens = 0;
  size_t cached_tokens = 0;  // of the prompt, which needed no computing
  DraftCounts drafts;
  double prefill_seconds = 0;
  double total_seconds = 0;

  // Of the tokens after the first, which comes with the prefill; 0 if there were none.
  double tokens_per_second() const;
};

std::string describe_cost(const Generated& generated);
// Why the model did not get to end the reply. Empty if it did, or if the user stopped it.
std::string describe_cut(const Generated& generated);

}  // namespace tensai
