#include "host/inference/generate/generate.hpp"

#include <fmt/core.h>

#include "host/inference/model/stopwatch.hpp"

namespace tensai {
namespace {

// The last token's logits, or none if the listener stopped it.
std::span<float> prefill(Engine& engine, Sequence& sequence, const Prompt& prompt, size_t& cached,
                         const Listener& listener) {
  const std::span<const Token> tokens = prompt.tokens;
  if (prompt.lasting_tokens == 0)
    return engine.resume(sequence, tokens, cached, listener.wants_stop);
  const auto lasting = tokens.first(prompt.lasting_tokens);
  if (engine.resume(sequence, lasting, cached, listener.wants_stop).empty()) return {};
  sequence.snapshot();
  return engine.read(sequence, tokens.subspan(lasting.size()), listener.wants_stop);
}

}  // namespace

double Generated::tokens_per_second() const {
  const size_t chosen = reply.tokens().size() + (reply.finish() == Finish::end_token ? 1 : 0);
  if (chosen < 2) return 0;
  return static_cast<double>(chosen - 1) / (total_seconds - prefill_seconds);
}

Generated generate(OpenedModel& model, const Tokenizer& tokenizer, const Prompt& prompt,
                   const ReplyOptions& options, const Listener& listener) {
  Reply reply(tokenizer, prompt, options, model.plan().context);
  Sequence sequence = model.engine().start();
  return generate(model, sequence, prompt, std::move(reply), listener);
}

Generated generate(OpenedModel& model, Sequence& sequence, const Prompt& prompt, Reply reply,
                   const Listener& listener) {
  Engine& engine = model.engine();
  model.log().detail(fmt::format("seed: {}\nprompt of {} tokens:\n{}", reply.seed(),
                                 prompt.tokens.size(), prompt.marked.text));
  Generated result{std::move(reply), prompt.tokens.size()};
  Speculator& speculator = model.speculator();
  const Stopwatch watch;
  const std::span<float> first = prefill(engine, sequence, prompt, result.cached_tokens, listener);
  result.prefill_seconds = watch.seconds();
  const auto take = [&](std::span<float> logits) {
    const bool stop = logits.empty() || listener.wants_stop();
    listener.on_text(stop ? result.reply.cancel() : result.reply.take(logits));
    return result.reply.finished() ? std::nullopt : std::optional(result.reply.tokens().back());
  };
  if (!result.reply.finished()) take(first);
  Drafter drafter;
  while (!result.reply.finished()) {
    const Decoding decoding{
        &sequence, result.reply.tokens().back(),  result.reply.tokens_left(), &drafter,
        take,      result.reply.decisive_logits()};
    speculator.step({&decoding, 1});
  }
  result.drafts = drafter.counts;
  result.total_seconds = watch.seconds();
  return result;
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
