#include "host/inference/generate/generated.hpp"

#include <fmt/core.h>

namespace tensai {

double Generated::tokens_per_second() const {
  const size_t chosen = reply.tokens().size() + (reply.finish() == Finish::end_token ? 1 : 0);
  if (chosen < 2) return 0;
  return static_cast<double>(chosen - 1) / (total_seconds - prefill_seconds);
}

std::string describe_cost(const Generated& generated) {
  return fmt::format(
      "{} prompt tokens ({} cached) in {:.0f} ms; {} tokens at {:.1f} tokens/s; {} drafted, {} "
      "accepted",
      generated.prompt_tokens, generated.cached_tokens, generated.prefill_seconds * 1000,
      generated.reply.tokens().size(), generated.tokens_per_second(), generated.drafts.drafted,
      generated.drafts.accepted);
}

std::string describe_cut(const Generated& generated) {
  const Reply& reply = generated.reply;
  const size_t length = reply.tokens().size();
  const char* where = reply.in_reasoning() ? ", while the model was still reasoning" : "";
  if (reply.finish() == Finish::max_tokens) {
    return fmt::format("the reply was cut at {} tokens{}: raise -n for more", length, where);
  }
  if (reply.finish() == Finish::full_context) {
    return fmt::format("the reply was cut at {} tokens{}: the context of {} is full (-ctx)", length,
                       where, generated.prompt_tokens + length);
  }
  return "";
}

}  // namespace tensai
