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
alignas(64) inline constexpr std::array<TableWord, 256> kBase3Fields = [] {
  std::array<TableWord, 256> fields{};
  for (size_t number = 1; number < 256; ++number)
    fields[number] = (fields[number / 3] << 2) | number % 3;
  return fields;
}();

// Its code vectors hold levels that have this zero.
template <const encodings::GridForm& Form, int Zero>
class GridSlab {
 public:
  static constexpr size_t kFields = 8 / Form.field_bits();

  // The compiler merges the permutations that a run's code vectors share, but not scalar look-ups.
  template <size_t Which>
  U32 codes(size_t run, size_t vector) const {
    const Lanes& lanes = lanes_[vector];
    return codes_of<Which>(lanes, run, points_at(indices_of<Which / kFields>(lanes, run)));
  }

  // Calls take(run, codes) with each run's code vectors.
  template <class Take>
  void expand(size_t vector, Take take) const {
    const Lanes& lanes = lanes_[vector];
    // A scalar look-up would wait for indices that were only just stored.
    Indices indices[8][kRunPairs];
    for (size_t run = 0; run < 8; ++run)
      unrolled<kRunPairs>([&](auto pair) { indices[run][pair] = indices_of<pair>(lanes, run); });
    for (size_t run = 0; run < 8; ++run) {
      U32 codes[8];
      unrolled<kRunPairs>([&](auto pair) {
        constexpr size_t kFirst = pair * kFields;
        const U32 points = points_at(indices[run][pair]);
        unrolled<kFields>([&](auto field) {
          codes[kFirst + field] = codes_of<kFirst + field>(lanes, run, points);
        });
      });
      take(run, codes);
    }
  }

  F32 scale(size_t group, size_t vector) const {
    const U32 stored = (lanes_[vector].group_scales[group / 8] >> (group % 8 * 4)) & 15;
    return widen(&scales_[vector * kLanes]) * Form.unit * to_floats(I32(2 * stored + 1));
  }

  // Fills one output of a zeroed slab.
  [[gnu::flatten]] void set(size_t output, const encodings::GridBlock<Form>& block) {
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
      for_each_high_field(pair, [&](size_t plane, size_t stored_at, int index_at, uint32_t mask) {
        lanes.indices[plane][lane] |= ((both >> (8 + index_at)) & mask) << stored_at;
      });
      const size_t first = 4 * kFields * pair;
      const uint32_t flips =
          encodings::element<uint32_t>(block.flips.data(), first / 32) >> (first % 32);
      if constexpr (Form.flips_whole_points) {
        lanes.flips[0][lane] |= ((flips & 1) | ((flips & 0x100) << 8)) << pair;
      } else {
        repeat<8>([&](size_t nibble) {
          const uint32_t bits = (flips >> (nibble * kNibbleFields)) % (1 << kNibbleFields);
          lanes.flips[first / 32][lane] |= bits << (4 * nibble + pair * kNibbleFields % 4);
        });
      }
    }
  }

 private:
  static constexpr uint32_t kNibbles = 0x11111111;
  static constexpr uint32_t kWords = 0x00010001;
  static constexpr size_t kNibbleFields = kFields / 2;
  static constexpr size_t kRunPairs = 8 / kFields;
  static constexpr size_t kPairs = 8 * kRunPairs;
  // A look-up by permutations takes time in proportion to its table, so a point of a large grid is
  // kept as two numbers in base 3: five fields in a byte, and three in five more bits.
  static constexpr bool kBase3 = kLanes == 16 && Form.grid.size() >= 1024;
  static constexpr int kHighBits = kBase3 ? 5 : std::countr_zero(Form.grid.size()) - 8;
  static constexpr int kFlipAt = Form.block.bits - 1;
  static constexpr std::array<uint8_t, 16> kLevels = [] {
    std::array<uint8_t, 16> levels = Form.block.codebook;
    for (uint8_t& level : levels) level += Zero - Form.block.zero;
    return levels;
  }();

  using Indices = std::array<U32, kBase3 ? 2 : 1>;

  struct Lanes {
    U32 group_scales[Form.block.groups() / 8];
    U32 indices[kPairs / 2 + kHighBits * kPairs / 16];  // their low bytes, then their other bits
    // A bit of each word for a pair, or a vector for a run, with the flips of a point's nibble in
    // the same nibble.
    U32 flips[Form.flips_whole_points ? 1 : 8];
  };

  // The bits above an index's low byte are kept in fields of 1, 2 or 4, which fill words evenly.
  template <class Visit>
  static void for_each_high_field(size_t pair, Visit visit) {
    unrolled<3>([&](auto power) {
      constexpr int kWidth = 1 << power;
      constexpr int kBelow = kHighBits % kWidth;
      if constexpr ((kHighBits & kWidth) != 0) {
        visit(kPairs / 2 + kBelow * kPairs / 16 + pair * kWidth / 16, pair * kWidth % 16, kBelow,
              kWords * ((1 << kWidth) - 1));
      }
    });
  }

  static uint32_t stored_index(uint32_t index) {
    if constexpr (!kBase3) return index;
    constexpr std::array<uint32_t, 8> kWorth = {1, 3, 9, 27, 81, 1 << 8, 3 << 8, 9 << 8};
    uint32_t stored = 0;
    repeat<8>(
        [&](size_t field) { stored += ((Form.grid[index] >> (2 * field)) & 3) * kWorth[field]; });
    return stored;
  }

  template <size_t Pair>
  static Indices indices_of(const Lanes& lanes, size_t run) {
    Indices indices{(lanes.indices[run * (kRunPairs / 2) + Pair / 2] >> (Pair % 2 * 8)) &
                    0x00ff00ff};
    for_each_high_field(
        run * kRunPairs + Pair, [&](size_t plane, size_t stored_at, int index_at, uint32_t mask) {
          const int at = index_at + (kBase3 ? 0 : 8);
          indices.back() |= ((lanes.indices[plane] >> stored_at) << at) & (mask << at);
        });
    return indices;
  }

  static U32 points_at(const Indices& indices) {
    if constexpr (kBase3) {
      const TableWord* table = kBase3Fields.data();
      return look_up_words<256>(table, indices[0]) | (look_up_words<64>(table, indices[1]) << 10);
    } else {
      alignas(64) static constexpr auto kGrid = [] {
        std::array<TableWord, Form.grid.size()> grid{};
        std::ranges::copy(Form.grid, grid.begin());
        return grid;
      }();
      return look_up_words<kGrid.size()>(kGrid.data(), indices[0]);
    }
  }

  // Two code vectors share the work up to `both`, which has one in each half of a byte.
  template <size_t Which>
  static U32 codes_of(const Lanes& lanes, size_t run, U32 points) {
    const U32 fields = points >> (Which % kNibbleFields * Form.field_bits());
    const U32 both = (fields & (kNibbles * ((1 << kFlipAt) - 1))) |
                     (flips_of<Which>(lanes, run) & (kNibbles << kFlipAt));
    const U32 code = both >> (Which % kFields / kNibbleFields * 4);
    return look_up(kLevels, kFlipAt == 3 ? code & 0x0f0f0f0f : code);
  }

  // At bit kFlipAt of each nibble.
  template <size_t Which>
  static U32 flips_of(const Lanes& lanes, size_t run) {
    if constexpr (Form.flips_whole_points) {
      const U32 flips = (lanes.flips[0] >> (run * kRunPairs + Which / kFields)) & kWords;
      return (flips << 16) - flips;
    } else {
      constexpr int kStoredAt = Which / kFields * kNibbleFields + Which % kNibbleFields;
      return shift(lanes.flips[run], kFlipAt - kStoredAt);
    }
  }

  std::array<Half, kPanelWidth> scales_;
  Lanes lanes_[kPanelVectors];
};

}  // namespace tensai::cpu
