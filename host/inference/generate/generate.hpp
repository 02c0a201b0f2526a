// One reply at a time, on the calling thread.
#pragma once

#include <functional>

#include "host/inference/batch/continuous_batch.hpp"
#include "host/inference/model/model.hpp"

namespace tensai {

struct Listener {
  std::function<void(const ReplyText&)> on_text = [](const ReplyText&) {};
  // Asked between steps.
  std::function<bool()> wants_stop = [] { return false; };
  // How many of the prompt's tokens have been read.
  std::function<void(size_t read, size_t total)> on_read = [](size_t, size_t) {};
};

// A batch for one user, which keeps only the latest text. It reads the weights.
ContinuousBatch batch_of_one(OpenedModel& model);

// Replies to a prompt on its own. The weights are read only once the prompt is accepted.
// `preamble` is as in `Sharing`.
Generated generate(OpenedModel& model, const Tokenizer& tokenizer, const Prompt& prompt,
                   const ReplyOptions& options, const Listener& listener, size_t preamble = 0);

// The same for a reply that was made for this prompt, reusing what an idle batch has of it.
Generated generate(ContinuousBatch& batch, const Prompt& prompt, Reply reply,
                   const Listener& listener, const Log& log, size_t preamble = 0);

}  // namespace tensai
