// Elementary functions on vectors, to about the precision of f32.
#pragma once

#include <initializer_list>
#include <numbers>

#include "vector.hpp"

namespace tensai::cpu {

// The highest power's coefficient comes first.
template <class... Rest>
F32 polynomial(F32 x, float first, Rest... rest) {
  F32 sum = splat(first);
  ((sum = fma(sum, x, splat(rest))), ...);
  return sum;
}

// Exactly 1 at 0 and exactly 0 from -126.5 down, which attention's masks rely on. NaN stays NaN.
inline F32 exp2(F32 x) {
  x = min(splat(127), max(splat(-127), x));
  const F32 shifted = x + (0x1.8p23F + 127);
  const F32 fraction = x - (shifted - (0x1.8p23F + 127));
  const F32 power = polynomial(fraction, 1.5403530e-4F, 1.3398874e-3F, 9.6181291e-3F, 5.5503325e-2F,
                               2.4022651e-1F, 6.9314720e-1F, 1.0F);
  return power * F32(U32(shifted) << 23);
}

inline F32 exp(F32 x) { return exp2(x * std::numbers::log2e_v<float>); }

inline F32 sigmoid(F32 x) { return 1 / (1 + exp(-x)); }
inline F32 silu(F32 x) { return x / (1 + exp(-x)); }
inline F32 relu(F32 x) { return max(F32{}, x); }

inline F32 tanh(F32 x) {
  const F32 square = x * x;
  // The usual formula cancels near zero, where the series is exact enough.
  const F32 series = x * polynomial(square, -17 / 315.0F, 2 / 15.0F, -1 / 3.0F, 1.0F);
  return square < 0.04F ? series : 1 - 2 / (1 + exp(2 * x));
}

// log(1 + t) is 2 atanh(t / (2 + t)), whose series is short for t up to 1.
inline F32 softplus(F32 x) {
  const F32 t = exp(min(x, -x));
  const F32 z = t / (2 + t);
  return fma(2 * z,
             polynomial(z * z, 1 / 13.0F, 1 / 11.0F, 1 / 9.0F, 1 / 7.0F, 1 / 5.0F, 1 / 3.0F, 1.0F),
             relu(x));
}

inline F32 gelu_tanh(F32 x) {
  constexpr float kTwiceRootOfTwoOverPi = 1.5957691216F;
  return x / (1 + exp(x * polynomial(x * x, -0.044715F * kTwiceRootOfTwoOverPi,
                                     -kTwiceRootOfTwoOverPi)));
}

// With erfc from Abramowitz and Stegun, formula 7.1.26.
inline F32 gelu(F32 x) {
  const F32 z = max(x, -x) * (1 / std::numbers::sqrt2_v<float>);
  const F32 t = 1 / polynomial(z, 0.3275911F, 1.0F);
  const F32 series =
      polynomial(t, 1.061405429F, -1.453152027F, 1.421413741F, -0.284496736F, 0.254829592F);
  const F32 tail = 0.5F * t * series * exp(-z * z);
  return x * (x < 0 ? tail : 1 - tail);
}

}  // namespace tensai::cpu
