// A panel's slab of a type that keeps indices into a grid, nearly as compact as the file's blocks.
//
// A lane holds the indices of two neighbouring points of one output, and one look-up gives both.
// Each byte of the result then has several fields, so a code vector takes one field of each byte.
// That puts the pair's weights in another order, and the inputs must be put in the same.
#pragma once

#include "kernel.hpp"
#include "tensai/encodings.hpp"

namespace tensai::cpu {

// Which of a block's weights is at this place, when a byte of a point has `fields` fields.
constexpr size_t weight_at(size_t place, size_t fields) {
  const size_t within = place % (4 * fields);
  return place - within + within % 4 * fields + within / 4;
}

// Each number's digits in base 3, as 2-bit fields.
alignas(64) inline constexpr std::array<uint16_t, 256> kBase3Fields = [] {
  std::array<uint16_t, 256> fields{};
  for (size_t number = 1; number < 256; ++number)
    fields[number] = (fields[number / 3] << 2) | number % 3;
  return fields;
}();

template <const encodings::GridForm& Form>
class GridSlab {
 public:
  static constexpr size_t kFields = 8 / Form.field_bits();

  // Calls take(index, codes) for each of the 64 code vectors, with levels that have this zero.
  template <int Zero, class Take>
  void expand(size_t vector, Take take) const {
    static constexpr auto kLevels = [] {
      std::array<uint8_t, 16> levels = Form.block.codebook;
      for (uint8_t& level : levels) level += Zero - Form.block.zero;
      return levels;
    }();
    const Lanes& lanes = lanes_[vector];
    for (size_t pair = 0; pair < kPairs; ++pair) {
      U32 indices = (lanes.indices[pair / 2] >> (pair % 2 * 8)) & 0x00ff00ff;
      repeat<kHighBits>([&](size_t bit) {
        const U32 high = lanes.indices[plane_of(pair, bit)] >> (pair % 16);
        indices |= (high << (8 + bit)) & (0x01000100 << bit);
      });
      const U32 points = points_at(indices);
      const U32 flips = flips_of(lanes, pair) << kFlipAt;
      repeat<kFields>([&](size_t field) {
        const U32 flip = (Form.flips_whole_points ? flips : flips >> field) & (kBytes << kFlipAt);
        const U32 low = (points >> (field * Form.field_bits())) & (kBytes * ((1 << kFlipAt) - 1));
        take(pair * kFields + field, look_up(kLevels, low | flip));
      });
    }
  }

  F32 scale(size_t group, size_t vector) const {
    const U32 stored = (lanes_[vector].group_scales[group / 8] >> (group % 8 * 4)) & 15;
    return widen(&scales_[vector * kLanes]) * Form.unit * to_floats(I32(2 * stored + 1));
  }

  // Fills one output of a zeroed slab.
  void set(size_t output, const encodings::GridBlock<Form>& block) {
    Lanes& lanes = lanes_[output / kLanes];
    const size_t lane = output % kLanes;
    scales_[output] = block.scale;
    for (size_t group = 0; group < Form.block.groups(); ++group) {
      lanes.group_scales[group / 8][lane] |= uint32_t{block.group_scales[group]} << (group % 8 * 4);
    }
    for (size_t pair = 0; pair < kPairs; ++pair) {
      const uint32_t both =
          stored_index(block.indices[2 * pair]) | (stored_index(block.indices[2 * pair + 1]) << 16);
      lanes.indices[pair / 2][lane] |= (both & 0x00ff00ff) << (pair % 2 * 8);
      repeat<kHighBits>([&](size_t bit) {
        lanes.indices[plane_of(pair, bit)][lane] |= ((both >> (8 + bit)) & kWords) << (pair % 16);
      });
      const size_t first = 4 * kFields * pair;
      const uint32_t flips =
          encodings::element<uint32_t>(block.flips.data(), first / 32) >> (first % 32);
      if constexpr (Form.flips_whole_points) {
        lanes.flips[0][lane] |= ((flips & 1) | ((flips & 0x100) << 8)) << pair;
      } else {
        repeat<4>([&](size_t byte) {
          const uint32_t bits = (flips >> (byte * kFields)) % (1 << kFields);
          lanes.flips[first / 32][lane] |= bits << (8 * byte + pair * kFields % 8);
        });
      }
    }
  }

 private:
  static constexpr uint32_t kBytes = 0x01010101;
  static constexpr uint32_t kWords = 0x00010001;
  static constexpr size_t kPairs = 64 / kFields;
  // A look-up by permutations takes time in proportion to its table, so a point of IQ1's large grid
  // is kept as two numbers in base 3: five fields in a byte, and three in five more bits.
  static constexpr bool kBase3 = kLanes == 16 && Form.grid.size() > 1024;
  static constexpr size_t kHighBits = kBase3 ? 5 : std::countr_zero(Form.grid.size()) - 8;
  static constexpr int kFlipAt = Form.block.bits - 1;

  // Bit `pair` of a word, or bit `index % 8` of a byte, belongs to that pair or code vector.
  struct Lanes {
    U32 group_scales[Form.block.groups() / 8];
    U32 indices[kPairs / 2 + kHighBits * kPairs / 16];  // their low bytes, then their other bits
    U32 flips[Form.flips_whole_points ? 1 : 8];
  };

  static size_t plane_of(size_t pair, size_t bit) {
    return kPairs / 2 + pair / 16 * kHighBits + bit;
  }

  static uint32_t stored_index(uint32_t index) {
    if constexpr (!kBase3) return index;
    constexpr std::array<uint32_t, 8> kWorth = {1, 3, 9, 27, 81, 1 << 8, 3 << 8, 9 << 8};
    uint32_t stored = 0;
    repeat<8>(
        [&](size_t field) { stored += ((Form.grid[index] >> (2 * field)) & 3) * kWorth[field]; });
    return stored;
  }

  static U32 points_at(U32 indices) {
    if constexpr (kBase3) {
      const uint16_t* table = kBase3Fields.data();
      return look_up_words<256>(table, indices) |
             (look_up_words<64>(table, (indices >> 8) & 0x00ff00ff) << 10);
    } else {
      return look_up_words<Form.grid.size()>(Form.grid.data(), indices);
    }
  }

  // In the lowest bits of each byte.
  static U32 flips_of(const Lanes& lanes, size_t pair) {
    if constexpr (Form.flips_whole_points) {
      const U32 flips = (lanes.flips[0] >> pair) & kWords;
      return flips | (flips << 8);
    }
    return lanes.flips[pair * kFields / 8] >> (pair * kFields % 8);
  }

  std::array<Half, kPanelWidth> scales_;
  Lanes lanes_[kPanelVectors];
};

}  // namespace tensai::cpu
