#pragma once

#include <functional>
#include <string>

#include "host/inference/generate/reply.hpp"
#include "host/inference/model/model.hpp"

namespace tensai {

struct Listener {
  std::function<void(const ReplyText&)> on_text = [](const ReplyText&) {};
  // Asked between steps.
  std::function<bool()> wants_stop = [] { return false; };
};

// A finished reply, and what it cost.
struct Generated {
  Reply reply;
  size_t prompt_tokens = 0;
  size_t cached_tokens = 0;  // of the prompt, which the sequence held already
  DraftCounts drafts;
  double prefill_seconds = 0;
  double total_seconds = 0;

  // Of the tokens after the first, which comes with the prefill; 0 if there were none.
  double tokens_per_second() const;
};

// Replies to a prompt on its own. The weights are read only once the prompt is accepted.
Generated generate(OpenedModel& model, const Tokenizer& tokenizer, const Prompt& prompt,
                   const ReplyOptions& options, const Listener& listener);

// The same for a reply that was made for this prompt, reusing what `sequence` shares with it.
Generated generate(OpenedModel& model, Sequence& sequence, const Prompt& prompt, Reply reply,
                   const Listener& listener);

std::string describe_cost(const Generated& generated);
// Why the model did not get to end the reply. Empty if it did, or if the user stopped it.
std::string describe_cut(const Generated& generated);

}  // namespace tensai
