#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <unordered_map>

#include "host/core/support/token.hpp"

namespace tensai {

// Applied in this order: the penalties, bias, temperature, top_k, top_p, min_p, the draw. Among
// equal logits the lowest id ranks first, and no cut removes the first in rank.
struct SamplingOptions {
  float temperature = 0;  // 0 is greedy, which ignores the three cuts and the seed.
  float top_p = 0.9F;     // Keeps the fewest tokens with this share of what top_k left; 1 is off.
  int top_k = 0;          // Keeps this many tokens; 0 is off.
  float min_p = 0;        // Keeps tokens at least this fraction as likely as the first; 0 is off.
  std::optional<uint64_t> seed;  // Without one, each Sampler picks its own.

  // Divides the positive logit, or multiplies the negative one, of each distinct token among the
  // last `repeat_last` of prompt and reply. A window of 0 is off, and -1 is all of them.
  float repeat = 1;
  int repeat_last = 64;

  // Subtracted from a logit: `frequency` for each time that the reply holds the token, `presence`
  // once if it does. The prompt does not count.
  float frequency = 0;
  float presence = 0;

  // Added to these tokens' logits, after the penalties. -100 forbids a token in all but name.
  std::map<Token, float> bias;
};

// Throws an Error that names the first value out of its range.
void validate(const SamplingOptions& options);

// Chooses the tokens of one reply. Its random numbers depend only on the seed and the token's index
// in the reply, so the same logits give the same reply however they were computed.
class Sampler {
 public:
  // Validates the options.
  Sampler(const SamplingOptions& options, std::span<const Token> prompt);

  // Chooses the next token and records it, using `logits` as scratch space. A logit of minus
  // infinity forbids its token. NaN, plus infinity and forbidding every token are errors, which
  // record nothing.
  Token sample(std::span<float> logits);
  // The same, but a token that `allows` turns down is forbidden, and another is chosen. This masks
  // by a test that is too slow for a whole vocabulary. After kMostRefusals, the first choice
  // stands.
  Token sample(std::span<float> logits, const std::function<bool(Token)>& allows);
  static constexpr size_t kMostRefusals = 64;

  // How many of the largest logits decide the token, or 0 if any may.
  size_t decisive_logits() const;

  // The seed given, or the one picked.
  uint64_t seed() const { return seed_; }

 private:
  struct Occurrences {
    int64_t last = 0;  // An index in the reply; the prompt's are negative.
    int in_reply = 0;
  };

  bool penalizes() const;
  void penalize(std::span<float> logits) const;
  Token choose(std::span<float> logits, uint64_t round) const;
  Token draw(std::span<float> logits, float largest, uint64_t round) const;
  Token record(Token token);

  SamplingOptions options_;
  uint64_t seed_;
  int64_t reply_length_ = 0;
  std::unordered_map<Token, Occurrences> seen_;
};

}  // namespace tensai
