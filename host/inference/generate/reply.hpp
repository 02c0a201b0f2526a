#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <vector>

#include "host/inference/sampler/logprobs.hpp"
#include "host/inference/sampler/sampler.hpp"
#include "host/text/format/prompt.hpp"
#include "host/text/format/reasoning.hpp"
#include "host/text/format/stop_strings.hpp"
#include "host/text/tokenizer/text_decoder.hpp"

namespace tensai {

class CallParser;

struct ReplyOptions {
  SamplingOptions sampling;
  size_t max_tokens = SIZE_MAX;
  size_t min_tokens = 0;          // before which no end token comes, unless there is a constraint
  std::vector<std::string> stop;  // each ends the answer, but not the reasoning
  std::optional<size_t> top_logprobs;  // nothing: no log probabilities at all
  bool scores_end_token = false;
  std::optional<Constraint> constraint;  // holds the answer, but not the reasoning
};

enum class Finish { not_yet, end_token, stop_string, max_tokens, full_context, cancelled };

// One reply, from rows of logits to text. It runs no model: its driver feeds the last token to the
// engine and hands back that token's logits, alone, in a batch, or several rows in turn.
class Reply {
 public:
  // Fails for a prompt that is empty or leaves no room in the context.
  Reply(const Tokenizer& tokenizer, const Prompt& prompt, const ReplyOptions& options,
        size_t context);

  // Chooses the next token, overwriting `logits`, and returns the whole characters that are now
  // certain. Only for an unfinished reply.
  ReplyText take(std::span<float> logits);
  // Lets the parser that is given this reply's text steer it. The reply then ends after its calls,
  // and within a call it takes no token that would leave the arguments without a reading.
  void follow(std::shared_ptr<const CallParser> parser) { parser_ = std::move(parser); }
  // Finishes the reply, and returns what was held back.
  ReplyText cancel() { return record(end(Finish::cancelled)); }

  Finish finish() const { return finish_; }
  bool finished() const { return finish_ != Finish::not_yet; }
  // That it may still take, by its limit and the context.
  size_t tokens_left() const { return std::min(max_tokens_, room_) - tokens_.size(); }
  // How many of the largest logits `take` needs, or 0 for all.
  size_t decisive_logits() const;
  // Without the end token.
  std::span<const Token> tokens() const { return tokens_; }
  // One for each of those tokens and perhaps the end token, if they were asked for.
  std::span<const Logprobs> logprobs() const { return logprobs_; }
  // All that has been returned.
  const ReplyText& text() const { return text_; }
  // The one that ended it, if any.
  const std::string& stop_string() const { return stop_.found(); }
  bool in_reasoning() const { return splitter_ && splitter_->in_reasoning(); }
  uint64_t seed() const { return sampler_.seed(); }

 private:
  bool may_end() const { return tokens_.size() >= min_tokens_; }
  bool is_end(Token token) const { return std::ranges::count(end_tokens_, token) != 0; }
  Token choose(std::span<float> logits);
  ReplyText split(std::string piece);
  ReplyText end(Finish finish);
  ReplyText record(ReplyText piece);

  Tokenizer tokenizer_;
  Sampler sampler_;
  TextDecoder decoder_;
  std::optional<ReasoningSplitter> splitter_;  // none after a raw prompt
  std::optional<Constraint> constraint_;
  std::optional<Matcher> matcher_;  // from the first token on: it has its own copy of the grammar
  StopStrings stop_;
  std::shared_ptr<const CallParser> parser_;
  std::optional<size_t> top_logprobs_;
  bool scores_end_token_;
  std::vector<Token> end_tokens_;
  size_t min_tokens_;
  size_t max_tokens_;
  size_t room_;
  Finish finish_;
  std::vector<Token> tokens_;
  std::vector<Logprobs> logprobs_;
  ReplyText text_;
};

}  // namespace tensai
