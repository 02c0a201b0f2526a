// Activations rounded to int8, with one scale for each block of the weights that they meet.
#pragma once

#include "block_slabs.hpp"

namespace tensai::cpu {

template <BlockForm Form>
struct BlockRecord {
  using Traits = FormTraits<Form>;
  // With mins: the sum of a group's codes, or minus that of its values if it is the only group.
  // Without: what a dot product starts from, to cancel the weights' zero point.
  using Offset = std::conditional_t<Form.has_mins(),
                                    std::conditional_t<Traits::kTwoLevel, int16_t, float>, int32_t>;

  std::array<int8_t, Form.size> codes;
  float scale;
  std::array<Offset, Form.groups()> offsets;
  // What a dot product with a FoldedSlab or a PairedSlab starts from.
  [[no_unique_address]] Optional<Traits::kFolds, int32_t> folded_start;
  [[no_unique_address]] Optional<Traits::kPairs, std::array<int32_t, Form.groups()>> paired_starts;

  static constexpr bool kOneScale = true;
  const int8_t* codes_of(size_t run) const { return &codes[run * kRunInputs]; }
  float scale_of(size_t /*run*/) const { return scale; }
  Offset offset_of(size_t group) const { return offsets[group]; }

  // Fills records[0], records[stride], ... from `count` values.
  [[gnu::flatten]] static void prepare(const float* values, size_t count, BlockRecord* records,
                                       size_t stride) {
    for (size_t first = 0; first < count / Form.size; first += kLanes) {
      const size_t blocks = std::min(kLanes, count / Form.size - first);
      const F32 scales = choose_scales(values + first * Form.size, blocks);
      const F32 inverses = max(scales, -scales) > 0x1p-126F ? 1 / scales : F32{};
      for (size_t block = 0; block < blocks; ++block)
        records[(first + block) * stride].scale = scales[block];
      round_groups(values + first * Form.size, blocks * Form.groups(), inverses,
                   records + first * stride, stride);
    }
  }

 private:
  // Pairing adds a weight to each code, which leaves less room above zero. The scale's sign puts a
  // block's largest value on the other side, so that this seldom costs any precision.
  static constexpr int kLowest = Traits::kPairs ? 128 : 127;
  static constexpr int kHighest = Traits::kPairs ? 128 - (1 << Form.level_bits()) : 127;

  // With whole scales, the sizes of a group's codes may add up to this, before they are rounded.
  // Only a group whose values are nearly all large comes near it, and that has precision to spare.
  static constexpr size_t kMostInGroup =
      INT16_MAX / ((1 << Form.level_bits()) - 1) - Form.group / 2 - 1;

  // Loads come in bursts here, which the hardware does not foresee.
  static constexpr size_t kValuesAhead = 1024;

  // Floats are compared as integers, so that a NaN wins and reaches the result through the scale.
  static F32 choose_scales(const float* values, size_t blocks) {
    I32 highs[kLanes];
    U32 lows[kLanes];
    for (size_t block = 0; block < kLanes; ++block) {
      I32 high{};
      U32 low = U32{} + 0x80000000;
      if (block < blocks)
        repeat<Form.size / kLanes>([&](size_t vector) {
          const F32 part = load(values + block * Form.size + vector * kLanes);
          high = max(high, I32(part));
          low = max(low, U32(part));
        });
      highs[block] = high;
      lows[block] = low;
    }
    const auto larger = [](auto a, auto b) { return max(a, b); };
    const I32 above = reduce_each(highs, larger);
    const I32 below = I32(reduce_each(lows, larger)) & INT32_MAX;
    const auto largest = F32(max(above, below));
    I32 step =
        max(I32(largest * (1.0F / kLowest)), I32(F32(min(above, below)) * (1.0F / kHighest)));
    if constexpr (Traits::kWholeScales && kMostInGroup < 128 * Form.group) {
      // A whole number of steps keeps the largest value exact.
      const F32 room = largest / heaviest_groups(values, blocks) * float{kMostInGroup};
      const F32 steps = to_floats(__builtin_convertvector(room < 128 ? room : splat(128), I32));
      step = room < 128 ? max(step, I32(largest / steps)) : step;
    }
    return above > below ? -F32(step) : F32(step);
  }

  // For each block, the largest sum of sizes in one of its groups.
  static F32 heaviest_groups(const float* values, size_t blocks) {
    constexpr size_t kTogether = kLanes / Form.groups();
    F32 heaviest{};
    for (size_t first = 0; first < blocks; first += kTogether) {
      F32 sums[kLanes];
      repeat<kLanes>([&](size_t group) {
        const size_t block = std::min(first + group / Form.groups(), blocks - 1);
        const float* from = values + block * Form.size + group % Form.groups() * Form.group;
        F32 sum{};
        repeat<Form.group / kLanes>(
            [&](size_t vector) { sum += F32(I32(load(from + vector * kLanes)) & INT32_MAX); });
        sums[group] = sum;
      });
      const F32 largest = combine_lanes<Form.groups() / 2>(reduce_each(sums, std::plus()),
                                                           [](F32 a, F32 b) { return max(a, b); });
      repeat<kTogether>(
          [&](size_t block) { heaviest[first + block] = largest[block * Form.groups()]; });
    }
    return heaviest;
  }

  static void round_groups(const float* values, size_t groups, F32 inverses, BlockRecord* records,
                           size_t stride) {
    const auto record_of = [&](size_t group) -> auto& {
      return records[group / Form.groups() * stride];
    };
    for (size_t first = 0; first < groups; first += kLanes) {
      const size_t count = std::min(kLanes, groups - first);
      U32 sums[kLanes];
      U32 products[kLanes];
      for (size_t i = 0; i < kLanes; ++i) {
        const size_t group = first + i;
        I32 codes[Form.group / kLanes];
        U32 sum{};
        U32 product{};
        if (i < count)
          repeat<Form.group / kLanes>([&](size_t vector) {
            __builtin_prefetch(values + group * Form.group + vector * kLanes + kValuesAhead);
            codes[vector] = nearest_integers(load(values + group * Form.group + vector * kLanes) *
                                             inverses[group / Form.groups()]);
            narrow(codes[vector],
                   &record_of(group).codes[group % Form.groups() * Form.group + vector * kLanes]);
            sum += U32(codes[vector]);
            if constexpr (Traits::kPairs && Form.group == kLanes) {
              product = U32(codes[0] * (exchange<kLanes / 2>(codes[0]) + 128) &
                            (lane_numbers() < int{kLanes / 2}));
            } else if (Traits::kPairs && vector % 2 == 1) {
              product += U32(codes[vector - 1]) * (U32(codes[vector]) + 128);
            }
          });
        sums[i] = sum;
        products[i] = product;
      }
      const U32 totals = reduce_each(sums, std::plus());
      const auto starts = I32(totals * static_cast<uint32_t>(-Traits::kZero));
      const auto paired = I32(U32(starts) - reduce_each(products, std::plus()));
      for (size_t i = 0; i < count; ++i) {
        BlockRecord& record = record_of(first + i);
        const size_t group = (first + i) % Form.groups();
        record.offsets[group] = static_cast<Offset>(Form.has_mins() ? I32(totals)[i] : starts[i]);
        if constexpr (std::is_same_v<Offset, float>) record.offsets[group] *= -record.scale;
        if constexpr (Traits::kFolds) {
          if (group == 0) record.folded_start = 0;
          record.folded_start -= Traits::kFoldedZero * I32(totals)[i];
        }
        if constexpr (Traits::kPairs) record.paired_starts[group] = paired[i];
      }
    }
  }
};

// The same with a scale for each run, so that a large input coarsens fewer of the others.
template <BlockForm Form>
struct FineRecord {
  static constexpr BlockForm kRunForm{kRunInputs, Form.group, Form.bits, Form.zero};
  using Run = BlockRecord<kRunForm>;
  using Offset = typename Run::Offset;

  std::array<Run, Form.size / kRunInputs> runs;

  static constexpr bool kOneScale = false;
  const int8_t* codes_of(size_t run) const { return runs[run].codes.data(); }
  float scale_of(size_t run) const { return runs[run].scale; }
  Offset offset_of(size_t group) const {
    return runs[group / kRunForm.groups()].offsets[group % kRunForm.groups()];
  }

  static void prepare(const float* values, size_t count, FineRecord* records, size_t stride) {
    for (size_t block = 0; block < count / Form.size; ++block) {
      Run::prepare(values + block * Form.size, Form.size, records[block * stride].runs.data(), 1);
    }
  }
};

}  // namespace tensai::cpu
