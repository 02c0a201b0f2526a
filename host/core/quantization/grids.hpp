// A group of weights is rounded to a grid: the points `step * level + offset`. Groups are handled a
// tile at a time, one in each vector lane.
#pragma once

#include <array>
#include <span>

#include "tensai/block_types.hpp"

namespace tensai::quantization {

inline constexpr size_t kLanes = 64;
inline constexpr size_t kTileValues = kLanes * 32;

struct alignas(64) Lanes : std::array<float, kLanes> {};

struct GroupScales {
  Lanes step{};
  Lanes offset{};
};

// The smallest and the largest value of each group.
struct Ranges {
  Lanes low{};
  Lanes high{};
};

// What a type's fields can hold.
struct Limits {
  BlockForm form;
  float lowest;  // level
  float highest;
  bool non_linear;  // the levels are kNonLinearLevels, not all integers
  int scale_bits;   // of a group's scale, in a block of several groups
};

// A tile's blocks, before their bits are packed.
struct Fields {
  std::array<Half, kLanes> scales;  // by block
  std::array<Half, kLanes> min_scales;
  std::array<int8_t, kLanes> group_scales;
  std::array<uint8_t, kLanes> group_mins;
  std::array<uint8_t, kTileValues> codes;
};

[[gnu::always_inline]] inline float inverse(float value) { return value == 0 ? 0 : 1 / value; }

// The whole number from `low` to `high` that is nearest, and `low` for a NaN.
[[gnu::always_inline]] inline float nearest_within(float value, float low, float high) {
  value = value > low ? value : low;
  return (value < high ? value : high) + 0x1.8p23F - 0x1.8p23F;
}

// `result(code)` for the nearest of the non-linear levels.
template <class Result>
[[gnu::always_inline]] inline float nearest_non_linear(float value, Result result) {
  using encodings::kNonLinearLevels;
  float found = result(0);
#pragma GCC unroll 16
  for (size_t code = 1; code < kNonLinearLevels.size(); ++code) {
    const auto twice_border =
        static_cast<float>(kNonLinearLevels[code - 1] + kNonLinearLevels[code]);
    found = value > twice_border / 2 - encodings::IQ4_NL::kForm.zero ? result(code) : found;
  }
  return found;
}

// A NaN among the values ends up in the ranges.
Ranges find_ranges(std::span<const float> values, size_t group);

// The grids that just span the ranges, for the first `groups`.
GroupScales spanning_grids(const Ranges& ranges, const Limits& limits, size_t groups);

// Each value's nearest point on its group's grid.
void write_codes(std::span<const float> values, const GroupScales& grids, const Limits& limits,
                 uint8_t* codes);

}  // namespace tensai::quantization
