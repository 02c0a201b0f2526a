#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "host/inference/batch/prefix_cache.hpp"
#include "host/inference/batch/scoring.hpp"
#include "host/inference/generate/generated.hpp"
#include "host/inference/media/vision.hpp"

namespace tensai {

// One reply or one scoring to compute. Its functions are called on the thread that steps the batch.
// It ends with `on_error`, or else a reply with `on_done` and a scoring with `on_scored`, unless
// that was stopped. Without `on_error`, the batch throws the error.
struct Job {
  std::vector<Token> prompt;  // of a scoring, its shared tokens
  MediaFeeder media;          // the prompt's pictures
  // Where later prompts are likely to branch off, so that windowed and recurrent state is kept.
  std::vector<size_t> boundaries;
  Sharing sharing;  // the batch adds the pictures, and the prompt's end as an edge
  std::optional<Reply> reply;
  std::optional<Scoring> scoring;

  // Asked before each step, also while the job waits.
  std::function<bool()> wants_stop = [] { return false; };
  // After each step that read some of the prompt. `read` counts the cached tokens too.
  std::function<void(size_t read, size_t total)> on_read;
  // Gets the logits after each of the prompt's tokens but the last, once and in order.
  std::function<void(std::span<const float>)> on_prompt_logits;
  // May change the logits from which the next token is chosen.
  std::function<void(const Reply&, std::span<float>)> steer;
  // After each token, with the text that it made certain.
  std::function<void(const Reply&, const ReplyText&)> on_token = [](const Reply&,
                                                                    const ReplyText&) {};
  std::function<void(Generated)> on_done;
  std::function<void(const Scoring&)> on_scored;
  std::function<void(std::string_view)> on_error;
};

}  // namespace tensai
