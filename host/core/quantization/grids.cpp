#include "host/core/quantization/grids.hpp"

#include "host/core/quantization/clones.hpp"

namespace tensai::quantization {
namespace {

// Turns a float's bits into an integer of the same order, and back.
[[gnu::always_inline]] inline int32_t ordered(int32_t bits) {
  return bits ^ ((bits >> 31) & INT32_MAX);
}

template <size_t Group>
[[gnu::always_inline]] inline void find_ranges_of(std::span<const float> values, Ranges& ranges) {
  for (size_t group = 0; group < values.size() / Group; ++group) {
    int32_t low = INT32_MAX;
    int32_t high = INT32_MIN;
#pragma omp simd reduction(min : low) reduction(max : high)
    for (size_t i = 0; i < Group; ++i) {
      const int32_t value = ordered(__builtin_bit_cast(int32_t, values[group * Group + i]));
      low = value < low ? value : low;
      high = value > high ? value : high;
    }
    ranges.low[group] = std::bit_cast<float>(ordered(low));
    ranges.high[group] = std::bit_cast<float>(ordered(high));
  }
}

template <size_t Group, bool NonLinear = false>
[[gnu::always_inline]] inline void write_codes_of(std::span<const float> values,
                                                  const GroupScales& grids, const Limits& limits,
                                                  uint8_t* __restrict codes) {
  const float lowest = limits.lowest;
  const float highest = limits.highest;
  const int zero = limits.form.zero;
  for (size_t group = 0; group < values.size() / Group; ++group) {
    const float factor = inverse(grids.step[group]);
    const float offset = grids.offset[group];
#pragma omp simd
    for (size_t i = 0; i < Group; ++i) {
      const float level = (values[group * Group + i] - offset) * factor;
      codes[group * Group + i] =
          NonLinear ? static_cast<int>(nearest_non_linear(
                          level, [](size_t code) { return static_cast<float>(code); }))
                    : static_cast<int>(nearest_within(level, lowest, highest)) + zero;
    }
  }
}

TENSAI_CLONED void find_ranges_cloned(std::span<const float> values, size_t group, Ranges& ranges) {
  if (group == 16) find_ranges_of<16>(values, ranges);
  if (group == 32) find_ranges_of<32>(values, ranges);
  if (group == 256) find_ranges_of<256>(values, ranges);
}

TENSAI_CLONED void write_codes_cloned(std::span<const float> values, const GroupScales& grids,
                                      const Limits& limits, uint8_t* codes) {
  const size_t group = limits.form.group;
  if (limits.non_linear) return write_codes_of<32, true>(values, grids, limits, codes);
  if (group == 16) write_codes_of<16>(values, grids, limits, codes);
  if (group == 32) write_codes_of<32>(values, grids, limits, codes);
  if (group == 256) write_codes_of<256>(values, grids, limits, codes);
}

}  // namespace

Ranges find_ranges(std::span<const float> values, size_t group) {
  Ranges ranges;
  find_ranges_cloned(values, group, ranges);
  return ranges;
}

GroupScales spanning_grids(const Ranges& ranges, const Limits& limits, size_t groups) {
  GroupScales grids;
  if (limits.form.has_mins()) {
    for (size_t lane = 0; lane < groups; ++lane) {
      grids.step[lane] = (ranges.high[lane] - ranges.low[lane]) / limits.highest;
      grids.offset[lane] = ranges.low[lane];
    }
    return grids;
  }
  // Where there are more levels below zero, the step takes the sign that puts the peak there.
  const float sign = -limits.lowest > limits.highest ? 1 : -1;
  for (size_t lane = 0; lane < groups; ++lane) {
    const float upwards = sign * ranges.high[lane];
    grids.step[lane] =
        (ranges.high[lane] >= -ranges.low[lane] ? upwards : ranges.low[lane]) / limits.lowest;
  }
  return grids;
}

void write_codes(std::span<const float> values, const GroupScales& grids, const Limits& limits,
                 uint8_t* codes) {
  write_codes_cloned(values, grids, limits, codes);
}

}  // namespace tensai::quantization
