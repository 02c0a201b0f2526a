#pragma once

#include <optional>
#include <span>
#include <vector>

#include "host/core/engine/engine.hpp"

namespace tensai {

// How likely the model is to go on from some prompts with each of their options. Its driver reads
// what all the prompts share, once; the rest runs here on forks of that, side by side.
class Scoring {
 public:
  // Neither the prompt nor an option may be empty.
  void add(std::span<const Token> prompt, std::span<const std::vector<Token>> options);

  std::span<const Token> shared() const { return shared_; }
  // The tokens beyond those that are still to be computed.
  size_t unread() const;
  bool finished() const { return next_ == branches_.size(); }

  // For a step of at most `rows` tokens. `start` holds the shared ones.
  std::vector<Feed> plan(const Sequence& start, size_t rows);
  // Takes the logits of each of those feeds in turn.
  void take(const Logits& logits);
  // Makes later steps use fewer forks. False if the last one had no more than one.
  bool narrow();
  // Frees the forks. What they held is computed again.
  void pause();

  // For each prompt and option, the sum of its tokens' log probabilities.
  std::vector<std::vector<double>> scores() const;

 private:
  struct Option {
    size_t prompt;
    size_t index;
    Token last;
    double last_logprob = 0;
  };

  // A prompt's own tokens, and all but the last of the options that differ only in that.
  struct Branch {
    std::vector<Token> tokens;
    std::vector<Option> options;
    std::vector<double> logprobs;  // of the options' earlier tokens
    std::optional<Sequence> fork;
  };

  void share_no_more_than(size_t count);
  size_t read_of(const Branch& branch) const;

  std::vector<Token> shared_;
  std::vector<size_t> option_counts_;
  std::vector<Branch> branches_;
  size_t next_ = 0;     // the first unfinished branch
  size_t planned_ = 0;  // forks in the step under way
  size_t most_forks_ = SIZE_MAX;
};

}  // namespace tensai
