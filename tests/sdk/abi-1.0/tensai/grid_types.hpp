// ggml's types that store one index into a grid for every four or eight weights.
#pragma once

#include <span>
#include <string_view>

#include "tensai/block_form.hpp"
#include "tensai/grids.hpp"

namespace tensai::encodings {

// A weight's code is its field of a grid's point, with one more bit on top that flips it. Its value
// is scale * (2 * group_scale + 1) * unit * (level(code) - zero).
struct GridForm {
  BlockForm block;
  std::span<const uint16_t> grid;
  float unit;
  bool flips_whole_points = false;

  constexpr int field_bits() const { return block.bits == 3 ? 2 : 4; }
  constexpr size_t point_size() const { return 16 / field_bits(); }
};

template <const GridForm& Form>
struct GridBlock {
  Half scale;
  std::array<uint8_t, Form.block.groups()> group_scales;
  std::array<uint16_t, 256 / Form.point_size()> indices;
  std::array<uint8_t, 32> flips;  // a bit for each weight

  void decode(float* out) const {
    constexpr int kFlipAt = Form.block.bits - 1;
    for (size_t i = 0; i < 256; ++i) {
      const int point = Form.grid[indices[i / Form.point_size()]];
      const int field = (point >> (i % Form.point_size() * Form.field_bits())) % (1 << kFlipAt);
      const int level = Form.block.codebook[field | (((flips[i / 8] >> (i % 8)) & 1) << kFlipAt)];
      const int steps = (2 * group_scales[i / Form.block.group] + 1) * (level - Form.block.zero);
      out[i] = static_cast<float>(scale) * Form.unit * static_cast<float>(steps);
    }
  }
};

constexpr BlockForm grid_block(size_t group, int bits, const std::array<int, 16>& values) {
  const int zero = std::ranges::max(values);
  return {.size = 256,
          .group = group,
          .bits = bits,
          .zero = zero,
          .codebook = codebook_of(values, zero)};
}

// -1, 0 and 1, moved by an eighth up or, when flipped, down.
inline constexpr std::array<int, 16> kIq1Values = {-7, 1, 9, 0, -9, -1, 7};
inline constexpr std::array<int, 16> kIq2Values = {8, 25, 43, 0, -8, -25, -43};

// The eighth sign makes the number of negative weights even.
inline uint8_t with_eighth_sign(uint32_t signs) {
  return (signs & 127) | (__builtin_parity(signs & 127) << 7);
}

// A word has the signs of 32 weights in four fields of seven bits, and then their scale.
template <const GridForm& Form>
void read_signs_and_scale(uint32_t word, size_t group, GridBlock<Form>& block) {
  for (size_t i = 0; i < 4; ++i) block.flips[4 * group + i] = with_eighth_sign(word >> (7 * i));
  block.group_scales[group] = word >> 28;
}

// Field `index` of bytes that each hold several, lowest first.
template <int Bits, size_t Count>
uint8_t field_of(const std::array<uint8_t, Count>& bytes, size_t index) {
  return (bytes[index * Bits / 8] >> (index * Bits % 8)) & ((1 << Bits) - 1);
}

struct IQ1_S {
  static constexpr std::string_view kName = "IQ1_S";
  static constexpr BlockForm kForm = grid_block(32, 3, kIq1Values);
  static constexpr GridForm kGrid{kForm, kIq1Grid, 0.125F, true};
  Half scale;
  std::array<uint8_t, 32> low_indices;
  std::array<uint16_t, 8> groups;  // three more bits of four indices, the scale, the flip

  GridBlock<kGrid> read() const {
    GridBlock<kGrid> block{scale};
    for (size_t i = 0; i < 32; ++i) {
      const int group = groups[i / 4];
      block.group_scales[i / 4] = (group >> 12) & 7;
      block.indices[i] = low_indices[i] | (((group >> (i % 4 * 3)) & 7) << 8);
      block.flips[i] = (group >> 15) * 0xff;
    }
    return block;
  }
};

struct IQ1_M {
  static constexpr std::string_view kName = "IQ1_M";
  static constexpr BlockForm kForm = grid_block(16, 3, kIq1Values);
  static constexpr GridForm kGrid{kForm, kIq1Grid, 0.125F, true};
  std::array<uint8_t, 32> low_indices;
  std::array<uint8_t, 16> nibbles;  // three more bits of an index, and its flip
  std::array<uint16_t, 4> scales;   // four groups' scales, and a quarter of the block's

  GridBlock<kGrid> read() const {
    GridBlock<kGrid> block{};
    for (size_t i = 0; i < 4; ++i) block.scale.bits |= (scales[i] >> 12) << (4 * i);
    for (size_t g = 0; g < 16; ++g) block.group_scales[g] = (scales[g / 4] >> (g % 4 * 3)) & 7;
    for (size_t i = 0; i < 32; ++i) {
      block.indices[i] = low_indices[i] | ((field_of<4>(nibbles, i) & 7) << 8);
      block.flips[i] = (field_of<4>(nibbles, i) >> 3) * 0xff;
    }
    return block;
  }
};

struct IQ2_XXS {
  static constexpr std::string_view kName = "IQ2_XXS";
  static constexpr BlockForm kForm = grid_block(32, 3, kIq2Values);
  static constexpr GridForm kGrid{kForm, kIq2XxsGrid, 0.125F};
  Half scale;
  std::array<uint8_t, 64> groups;  // each four indices, then a word of signs and the scale

  GridBlock<kGrid> read() const {
    GridBlock<kGrid> block{scale};
    for (size_t g = 0; g < 8; ++g) {
      std::copy_n(&groups[8 * g], 4, &block.indices[4 * g]);
      read_signs_and_scale(element<uint32_t>(groups.data(), 2 * g + 1), g, block);
    }
    return block;
  }
};

struct IQ2_XS {
  static constexpr std::string_view kName = "IQ2_XS";
  static constexpr BlockForm kForm = grid_block(16, 3, kIq2Values);
  static constexpr GridForm kGrid{kForm, kIq2XsGrid, 0.125F};
  Half scale;
  std::array<uint16_t, 32> points;  // nine bits of index and seven signs
  std::array<uint8_t, 8> scale_nibbles;

  GridBlock<kGrid> read() const {
    GridBlock<kGrid> block{scale};
    for (size_t g = 0; g < 16; ++g) block.group_scales[g] = field_of<4>(scale_nibbles, g);
    for (size_t i = 0; i < 32; ++i) {
      block.indices[i] = points[i] & 511;
      block.flips[i] = with_eighth_sign(points[i] >> 9);
    }
    return block;
  }
};

struct IQ2_S {
  static constexpr std::string_view kName = "IQ2_S";
  static constexpr BlockForm kForm = grid_block(16, 3, kIq2Values);
  static constexpr GridForm kGrid{kForm, kIq2SGrid, 0.125F};
  Half scale;
  std::array<uint8_t, 32> low_indices;
  std::array<uint8_t, 32> signs;
  std::array<uint8_t, 8> index_tops;
  std::array<uint8_t, 8> scale_nibbles;

  GridBlock<kGrid> read() const {
    GridBlock<kGrid> block{.scale = scale, .flips = signs};
    for (size_t g = 0; g < 16; ++g) block.group_scales[g] = field_of<4>(scale_nibbles, g);
    for (size_t i = 0; i < 32; ++i)
      block.indices[i] = low_indices[i] | (field_of<2>(index_tops, i) << 8);
    return block;
  }
};

struct IQ3_XXS {
  static constexpr std::string_view kName = "IQ3_XXS";
  static constexpr BlockForm kForm =
      grid_block(32, 4, {2, 6, 10, 14, 18, 22, 26, 31, -2, -6, -10, -14, -18, -22, -26, -31});
  static constexpr GridForm kGrid{kForm, kIq3XxsGrid, 0.5F};
  Half scale;
  std::array<uint8_t, 64> indices;
  std::array<uint8_t, 32> groups;  // each a word of signs and the scale

  GridBlock<kGrid> read() const {
    GridBlock<kGrid> block{scale};
    std::ranges::copy(indices, block.indices.begin());
    for (size_t g = 0; g < 8; ++g)
      read_signs_and_scale(element<uint32_t>(groups.data(), g), g, block);
    return block;
  }
};

struct IQ3_S {
  static constexpr std::string_view kName = "IQ3_S";
  static constexpr BlockForm kForm =
      grid_block(32, 4, {1, 3, 5, 7, 9, 11, 13, 15, -1, -3, -5, -7, -9, -11, -13, -15});
  static constexpr GridForm kGrid{kForm, kIq3SGrid, 1};
  Half scale;
  std::array<uint8_t, 64> low_indices;
  std::array<uint8_t, 8> index_tops;
  std::array<uint8_t, 32> signs;
  std::array<uint8_t, 4> scale_nibbles;

  GridBlock<kGrid> read() const {
    GridBlock<kGrid> block{.scale = scale, .flips = signs};
    for (size_t g = 0; g < 8; ++g) block.group_scales[g] = field_of<4>(scale_nibbles, g);
    for (size_t i = 0; i < 64; ++i)
      block.indices[i] = low_indices[i] | (field_of<1>(index_tops, i) << 8);
    return block;
  }
};

}  // namespace tensai::encodings
