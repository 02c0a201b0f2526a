#include "host/inference/generate/reply.hpp"

#include <algorithm>
#include <cassert>
#include <limits>

#include "host/core/support/fail.hpp"
#include "host/text/tool_calls/tool_calls.hpp"

namespace tensai {
namespace {

size_t room_after(const Prompt& prompt, size_t context) {
  if (prompt.tokens.empty()) fail("the prompt is empty");
  if (prompt.tokens.size() >= context) {
    fail(
        "the prompt has {} tokens and the context holds {}, reply included: shorten it or raise "
        "-ctx",
        prompt.tokens.size(), context);
  }
  return context - prompt.tokens.size();
}

void forbid(std::span<const Token> tokens, std::span<float> logits) {
  for (const Token token : tokens) {
    if (token < std::ssize(logits)) logits[token] = -std::numeric_limits<float>::infinity();
  }
}

}  // namespace

Reply::Reply(const Tokenizer& tokenizer, const Prompt& prompt, const ReplyOptions& options,
             size_t context)
    : tokenizer_(tokenizer),
      sampler_(options.sampling, prompt.tokens),
      decoder_(tokenizer, {.continues_text = prompt.raw}),
      constraint_(options.constraint),
      stop_(options.stop),
      top_logprobs_(options.top_logprobs),
      scores_end_token_(options.scores_end_token),
      end_tokens_(prompt.turn_ends),
      min_tokens_(options.constraint ? 0 : options.min_tokens),
      max_tokens_(options.max_tokens),
      room_(room_after(prompt, context)),
      finish_(max_tokens_ == 0 ? Finish::max_tokens : Finish::not_yet) {
  std::ranges::copy(tokenizer.end_tokens(), std::back_inserter(end_tokens_));
  if (!prompt.raw) splitter_.emplace(prompt, tokenizer);
}

ReplyText Reply::take(std::span<float> logits) {
  assert(!finished());
  if (parser_ && parser_->is_over()) return record(end(Finish::end_token));
  std::vector<float> untouched;
  if (top_logprobs_) untouched.assign(logits.begin(), logits.end());
  const Token token = choose(logits);
  const bool ends = is_end(token);
  if (top_logprobs_ && (!ends || scores_end_token_)) {
    logprobs_.push_back(log_probabilities(untouched, token, *top_logprobs_));
  }
  if (ends) return record(end(Finish::end_token));
  tokens_.push_back(token);
  if (matcher_) matcher_->advance(token);
  ReplyText piece = split(decoder_.push(token));
  if (tokens_.size() == max_tokens_) {
    piece += end(Finish::max_tokens);
  } else if (tokens_.size() == room_) {
    piece += end(Finish::full_context);
  }
  return record(std::move(piece));
}

size_t Reply::decisive_logits() const {
  const size_t needed = constraint_ || top_logprobs_ ? 0 : sampler_.decisive_logits();
  const size_t masked = tokenizer_.suppressed_tokens().size() +
                        (may_end() ? 0 : end_tokens_.size()) +
                        (parser_ ? Sampler::kMostRefusals : 0);
  return needed == 0 ? 0 : needed + masked;
}

Token Reply::choose(std::span<float> logits) {
  if (constraint_ && !matcher_) {
    matcher_.emplace(*constraint_, splitter_ ? splitter_->preamble() : Preamble{});
  }
  if (matcher_) matcher_->mask(logits, end_tokens_);
  forbid(tokenizer_.suppressed_tokens(), logits);
  if (!may_end()) forbid(end_tokens_, logits);
  if (matcher_ || !parser_ || !parser_->has_unfinished_call()) return sampler_.sample(logits);
  return sampler_.sample(logits, [&](Token token) {
    const std::string text = is_end(token) ? "" : TextDecoder(decoder_).push(token);
    return parser_->has_reading_after(stop_.held() + text, is_end(token));
  });
}

ReplyText Reply::split(std::string piece) {
  return splitter_ ? splitter_->push(piece) : ReplyText{.answer = std::move(piece)};
}

ReplyText Reply::end(Finish finish) {
  finish_ = finish;
  matcher_.reset();
  ReplyText rest = split(decoder_.finish());
  if (splitter_) rest += splitter_->finish();
  return rest;
}

ReplyText Reply::record(ReplyText piece) {
  piece.answer = stop_.push(piece.answer);
  if (!stop_.found().empty()) finish_ = Finish::stop_string;
  if (finished()) piece.answer += stop_.finish();
  text_ += piece;
  return piece;
}

}  // namespace tensai
