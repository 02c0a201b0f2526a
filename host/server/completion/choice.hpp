#pragma once

#include <memory>

#include "host/inference/generate/generate.hpp"
#include "host/server/completion/completion.hpp"

namespace tensai {

// Turns one reply into deltas.
class Choice {
 public:
  // What a request's choices share.
  struct Progress {
    std::shared_ptr<CompletionListener> listener;
    Log::Sink log;
    size_t number;  // of the request, for the log
    size_t choices_per_prompt;
    size_t unfinished;
    Usage usage;
    std::vector<Tool> tools;
  };

  // A completion with tools needs the convention, which must outlive this.
  Choice(std::shared_ptr<Progress> progress, size_t index, const Completion& completion,
         const Convention* convention, const Prompt& prompt);

  // These take the calls of a Job.
  void score_prompt(size_t top_count, std::span<const float> logits);
  void add(const Reply& reply, const ReplyText& piece);
  void finish(const Generated& generated);
  // Null without tools.
  std::shared_ptr<const CallParser> parser() const { return parser_; }

 private:
  Delta delta_of(const ReplyText& piece);
  void finish_calls(Delta& delta);
  void check_call();
  void pass_on(Delta delta);

  std::shared_ptr<Progress> progress_;
  size_t index_;
  size_t most_calls_;
  std::string echo_;
  std::optional<Grammar> format_;
  std::vector<Token> prompt_;    // if it is scored
  std::vector<Token> exchange_;  // the prompt without its pictures, if the tokens are returned
  std::optional<Token> turn_end_;
  std::vector<Logprobs> prompt_logprobs_;  // until they are sent
  std::shared_ptr<CallParser> parser_;
  const Tool* strict_tool_ = nullptr;  // that the latest call names
  std::string arguments_;              // of that call
  std::string failure_;                // after which nothing more is passed on
  size_t logprobs_sent_ = 0;
  bool reasoning_ = false;
};

}  // namespace tensai
