#pragma once

#include "host/inference/batch/continuous_batch.hpp"
#include "host/inference/model/model.hpp"
#include "tests/runtime/models.hpp"

namespace tensai::test {

inline ModelOptions fixture_options(const std::filesystem::path& model) {
  return {.reference = fixture("") / model,
          .plugin_folders = {TENSAI_PLUGIN_FOLDER},
          .plan = {.precision = Precision::q8, .context = 2048},
          .engine = {.threads = 1, .state_bytes = size_t{64} << 20, .chunk_rows = 200}};
}

struct GreedyResult {
  std::vector<float> logits;  // for each token of the reply
  std::optional<size_t> cached;
};

// A job that replies with a few tokens, and tells `outcome` of them.
inline Job greedy_job(const Tokenizer& tokenizer, const std::vector<Token>& prompt, Sharing sharing,
                      GreedyResult& outcome) {
  ReplyOptions options{.sampling = {.temperature = 0}, .max_tokens = 4};
  for (const Token end : tokenizer.end_tokens()) options.sampling.bias[end] = -100;
  // With these, a step gives all logits and not only the largest.
  options.top_logprobs = 0;
  return {.prompt = prompt,
          .sharing = std::move(sharing),
          .reply = Reply(tokenizer, {.tokens = prompt, .raw = true}, options, 2048),
          .steer = [&](const Reply&, std::span<float> row) { outcome.logits.append_range(row); },
          .on_done = [&](const Generated& done) { outcome.cached = done.cached_tokens; }};
}

}  // namespace tensai::test
