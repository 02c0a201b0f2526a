// Activations that depend on no token. Each takes any activation `like` for its number of rows.
#pragma once

#include "tensai/ops.hpp"

namespace tensai {

// [2, count]: a row of zeros, then a row of ones. `like` has at least 2 count + 1 values.
inline Value zeros_then_ones(const Value& like, size_t count) {
  const size_t pairs = (count + 1) / 2;
  const size_t size = 2 * pairs + count;
  const Value ones = affine(slice(flatten(like), 0, size), {.scale = 0, .offset = 1});
  // A rotation scales the pairs that it turns, and keeps the rest.
  const Value row =
      rotate(reshape(ones, {1, size}), {.frequencies = Numbers(pairs), .magnitude = 0});
  return reshape(slice(row, size - 2 * count, 2 * count), {2, count});
}

// [1]: the token's position. It is exact below 2^24, as so small an angle is its own sine in f32.
inline Value position(const Value& like) {
  constexpr double kAngle = 0x1p-40;
  const Value turned = rotate(reshape(zeros_then_ones(like, 1), {1, 2}), {.frequencies = {kAngle}});
  return slice(flatten(turned), 0, 1) * (-1 / kAngle);
}

}  // namespace tensai
