#include "host/inference/sampler/candidates.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <limits>
#include <numbers>
#include <numeric>

#include "host/core/support/fail.hpp"

namespace tensai {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

// Searches find a block with vector code, and then the token in it with scalar code.
constexpr size_t kBlock = 1024;

std::span<const float> block_at(std::span<const float> values, size_t start) {
  return values.subspan(start, std::min(kBlock, values.size() - start));
}

// A reduction in independent lanes, which the compiler may vectorize without reordering anything.
template <class Combine>
float reduce_in_lanes(std::span<const float> values, float identity, Combine combine) {
  constexpr size_t kLanes = 32;
  float lanes[kLanes];
  std::ranges::fill(lanes, identity);
  for (; values.size() >= kLanes; values = values.subspan(kLanes)) {
    for (size_t i = 0; i < kLanes; ++i) lanes[i] = combine(lanes[i], values[i]);
  }
  for (size_t i = 0; i < values.size(); ++i) lanes[i] = combine(lanes[i], values[i]);
  for (size_t half = kLanes / 2; half > 0; half /= 2) {
    for (size_t i = 0; i < half; ++i) lanes[i] = combine(lanes[i], lanes[i + half]);
  }
  return lanes[0];
}

float sum_of(std::span<const float> values) { return reduce_in_lanes(values, 0, std::plus{}); }

float largest_of(std::span<const float> values) {
  return reduce_in_lanes(values, -kInfinity, [](float a, float b) { return a > b ? a : b; });
}

// 2^x for x <= 0, within 3e-7 of its value; exactly 1 at 0, and 0 from -126.5 down.
float power_of_two(float x) {
  // Adding this rounds to an integer and leaves it, as a biased exponent, in the low bits.
  constexpr float kRounder = 0x1.8p23F + 127;
  x = x > -127 ? x : -127;
  const float rounded = x + kRounder;
  const float y = (x - (rounded - kRounder)) * std::numbers::ln2_v<float>;
  float series = 1.0F / 720;
  for (const float term : {1.0F / 120, 1.0F / 24, 1.0F / 6, 1.0F / 2, 1.0F, 1.0F}) {
    series = series * y + term;
  }
  return series * std::bit_cast<float>(std::bit_cast<uint32_t>(rounded) << 23);
}

// Replaces the values that rank behind `value` at `index`, and the one at `index`, with `filler`.
void drop_from(std::span<float> values, float value, size_t index, float filler) {
  for (float& other : values.first(index)) other = other >= value ? other : filler;
  for (float& other : values.subspan(index)) other = other > value ? other : filler;
}

// The index of the value in which `offset` falls, which becomes the offset into that value. Should
// rounding put it past the end, that is the last value above zero.
size_t locate(std::span<const float> values, double& offset) {
  size_t last = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    if (offset < values[i]) return i;
    offset -= values[i];
    if (values[i] > 0) last = i;
  }
  offset = std::numeric_limits<double>::infinity();
  return last;
}

}  // namespace

Token most_likely(std::span<const float> logits) {
  float largest = -kInfinity;
  size_t best_start = 0;
  for (size_t start = 0; start < logits.size(); start += kBlock) {
    const auto block = block_at(logits, start);
    const float block_largest = largest_of(block);
    // A sum shows NaN more cheaply than comparisons do, but overflow can also make it NaN.
    if (block_largest == kInfinity || std::isnan(sum_of(block))) {
      const auto bad = std::ranges::find_if_not(block, [](float x) { return x < kInfinity; });
      if (bad != block.end()) {
        fail(
            "the logit of token {} is {}: the model's weights are damaged or its values overflowed",
            &*bad - logits.data(), *bad);
      }
    }
    if (block_largest > largest) {
      largest = block_largest;
      best_start = start;
    }
  }
  if (largest == -kInfinity) fail("no token can be chosen: every logit is minus infinity");
  return static_cast<Token>(&*std::ranges::find(logits.subspan(best_start), largest) -
                            logits.data());
}

void forbid_all_but_top(std::span<float> logits, size_t count) {
  if (count >= logits.size()) return;
  // Finds the first logit to go, from a pool of contenders that is thinned whenever it doubles.
  struct Contender {
    float logit;
    Token token;
  };
  std::vector<Contender> pool;
  Contender first_out{.logit = -kInfinity, .token = 0};
  const auto thin = [&] {
    const auto cut = pool.begin() + static_cast<ptrdiff_t>(count);
    std::ranges::nth_element(pool, cut, [](Contender a, Contender b) {
      return a.logit != b.logit ? a.logit > b.logit : a.token < b.token;
    });
    first_out = *cut;
    pool.resize(count);
  };
  for (size_t i = 0; i < logits.size(); ++i) {
    if (logits[i] <= first_out.logit) continue;
    pool.push_back({.logit = logits[i], .token = static_cast<Token>(i)});
    if (pool.size() > 2 * count) thin();
  }
  if (pool.size() > count) thin();
  drop_from(logits, first_out.logit, first_out.token, -kInfinity);
}

Candidates::Candidates(std::span<float> logits, float largest, float temperature)
    : weights_(logits) {
  const float scale =
      std::min(std::numbers::log2e_v<float> / temperature, std::numeric_limits<float>::max());
  for (float& value : logits) value = power_of_two((value - largest) * scale);
  sum_blocks();
}

double Candidates::total() const {
  return std::accumulate(block_sums_.begin(), block_sums_.end(), 0.0);
}

Token Candidates::at_share(double share) const {
  double offset = share * total();
  const size_t start = locate(block_sums_, offset) * kBlock;
  return static_cast<Token>(start + locate(block_at(weights_, start), offset));
}

void Candidates::keep_ahead_of(Token token) {
  drop_from(weights_, weights_[token], token, 0);
  sum_blocks();
}

void Candidates::sum_blocks() {
  block_sums_.clear();
  for (size_t start = 0; start < weights_.size(); start += kBlock) {
    block_sums_.push_back(sum_of(block_at(weights_, start)));
  }
}

}  // namespace tensai
