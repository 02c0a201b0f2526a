#include "host/inference/sampler/sampler.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>

#include "host/core/support/fail.hpp"
#include "host/inference/sampler/candidates.hpp"

namespace tensai {
namespace {

constexpr float kLargestFloat = std::numeric_limits<float>::max();

template <class Value>
void require(bool in_range, const char* name, Value value, const char* range) {
  if (!in_range) fail("{} is {}, but must be {}", name, value, range);
}

float& logit_of(std::span<float> logits, Token token) {
  if (token < 0 || token >= std::ssize(logits)) {
    fail("token {} is outside the model's vocabulary of {}", token, logits.size());
  }
  return logits[token];
}

// SplitMix64's output function: consecutive inputs give unrelated outputs.
uint64_t scramble(uint64_t bits) {
  bits += 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

// A number in [0, 1) that is a function of its three keys.
double uniform(uint64_t seed, uint64_t index, uint64_t attempt) {
  const uint64_t bits = scramble(scramble(scramble(seed) + index) + attempt);
  return static_cast<double>(bits >> 11) * 0x1p-53;
}

}  // namespace

void validate(const SamplingOptions& options) {
  // Each condition is false for NaN.
  require(options.temperature >= 0 && options.temperature <= kLargestFloat, "temperature",
          options.temperature, "a finite number from 0 (greedy) up");
  require(options.top_p >= 0 && options.top_p <= 1, "top_p", options.top_p, "from 0 to 1 (off)");
  require(options.top_k >= 0, "top_k", options.top_k, "0 (off) or more");
  require(options.min_p >= 0 && options.min_p <= 1, "min_p", options.min_p, "from 0 (off) to 1");
  require(options.repeat > 0 && options.repeat <= kLargestFloat, "the repeat penalty",
          options.repeat, "a finite number above 0 (1 is off)");
  require(options.repeat_last >= -1, "repeat_last", options.repeat_last,
          "-1 (all tokens), 0 (off) or more");
  require(std::abs(options.frequency) <= 2, "the frequency penalty", options.frequency,
          "from -2 to 2");
  require(std::abs(options.presence) <= 2, "the presence penalty", options.presence,
          "from -2 to 2");
  for (const auto& [token, bias] : options.bias) {
    require(std::abs(bias) <= 100, "a logit bias", bias, "from -100 to 100");
  }
}

Sampler::Sampler(const SamplingOptions& options, std::span<const Token> prompt)
    : options_(options), seed_(options.seed ? *options.seed : std::random_device{}()) {
  validate(options);
  if (options.repeat == 1) return;
  if (options.repeat_last >= 0) {
    prompt = prompt.last(std::min<size_t>(prompt.size(), options.repeat_last));
  }
  int64_t index = -std::ssize(prompt);
  for (const Token token : prompt) seen_[token].last = index++;
}

Token Sampler::sample(std::span<float> logits) { return record(choose(logits, 0)); }

Token Sampler::sample(std::span<float> logits, const std::function<bool(Token)>& allows) {
  std::vector<float> remaining(logits.begin(), logits.end());
  const Token first = choose(logits, 0);
  Token token = first;
  for (uint64_t round = 1; !allows(token); ++round) {
    remaining[token] = -std::numeric_limits<float>::infinity();
    const bool has_more =
        std::ranges::any_of(remaining, [](float logit) { return std::isfinite(logit); });
    if (round > kMostRefusals || !has_more) return record(first);
    std::ranges::copy(remaining, logits.begin());
    token = choose(logits, round);
  }
  return record(token);
}

Token Sampler::choose(std::span<float> logits, uint64_t round) const {
  penalize(logits);
  for (const auto& [token, bias] : options_.bias) logit_of(logits, token) += bias;
  const Token first = most_likely(logits);
  return options_.temperature == 0 ? first : draw(logits, logits[first], round);
}

Token Sampler::record(Token token) {
  if (penalizes()) {
    Occurrences& occurrences = seen_[token];
    occurrences.last = reply_length_;
    ++occurrences.in_reply;
  }
  ++reply_length_;
  return token;
}

size_t Sampler::decisive_logits() const {
  if (penalizes() || !options_.bias.empty()) return 0;
  return options_.temperature == 0 ? 1 : options_.top_k;
}

bool Sampler::penalizes() const {
  return options_.repeat != 1 || options_.frequency != 0 || options_.presence != 0;
}

void Sampler::penalize(std::span<float> logits) const {
  for (const auto& [token, occurrences] : seen_) {
    float& logit = logit_of(logits, token);
    if (!std::isfinite(logit)) continue;
    if (options_.repeat_last < 0 || reply_length_ - occurrences.last <= options_.repeat_last) {
      logit = logit > 0 ? logit / options_.repeat : logit * options_.repeat;
    }
    if (occurrences.in_reply > 0) {
      logit -= static_cast<float>(occurrences.in_reply) * options_.frequency + options_.presence;
    }
    // An extreme penalty must neither forbid a token nor pass for the model's overflow.
    logit = std::clamp(logit, -kLargestFloat, kLargestFloat);
  }
}

// top_p and min_p keep a leading part of the ranking, so they need no sort: draw from all, and if
// the token proves to be cut, draw again among those ranked ahead of it. Every kept token stays in
// play with its own weight, which makes the result exact. On average a failed attempt halves the
// weight in play, so top_p = 0.9 takes 1.1 attempts and the worst case about ln(vocabulary).
Token Sampler::draw(std::span<float> logits, float largest, uint64_t round) const {
  if (options_.top_k > 0) forbid_all_but_top(logits, options_.top_k);
  Candidates candidates(logits, largest, options_.temperature);
  const double nucleus = options_.top_p * candidates.total();
  // Each round has random numbers of its own.
  for (uint64_t attempt = round << 32;; ++attempt) {
    const Token token = candidates.at_share(uniform(seed_, reply_length_, attempt));
    const bool likely_enough = candidates.weight(token) >= options_.min_p;
    if (likely_enough && options_.top_p == 1) return token;
    candidates.keep_ahead_of(token);
    const double ahead = candidates.total();
    if (ahead == 0 || (likely_enough && ahead < nucleus)) return token;
  }
}

}  // namespace tensai
