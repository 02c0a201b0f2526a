// The one form that every quantized encoding is read into. Float values and the backends' packed
// layouts both derive from it, so a new encoding is one struct with a `read`.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "tensai/half.hpp"

namespace tensai {

// Weight i, in group g, is
//   scale * group_scales[g] * (level(codes[i]) - zero) - min_scale * group_mins[g].
struct BlockForm {
  size_t size;   // weights in a block
  size_t group;  // weights that share a scale; in a block of one group, its scale and min are 1
  int bits;      // of a code
  int zero;
  int min_bits = 0;         // of a group's min and scale; with no mins, scales are signed bytes
  bool wide_scale = false;  // the scale needs f32's exponents
  std::array<uint8_t, 16> codebook{};  // each code's level, unless that is the code itself

  constexpr size_t groups() const { return size / group; }
  constexpr bool has_mins() const { return min_bits != 0; }
  constexpr bool has_codebook() const { return std::ranges::max(codebook) != 0; }
  constexpr int level_bits() const {
    return has_codebook() ? static_cast<int>(std::bit_width(std::ranges::max(codebook))) : bits;
  }
};

// Levels for values that have `zero` subtracted from them.
constexpr std::array<uint8_t, 16> codebook_of(const std::array<int, 16>& values, int zero) {
  std::array<uint8_t, 16> levels{};
  for (size_t code = 0; code < 16; ++code) levels[code] = static_cast<uint8_t>(values[code] + zero);
  return levels;
}

template <BlockForm Form>
struct Block {
  using Scale = std::conditional_t<Form.wide_scale, BrainFloat, Half>;

  Scale scale;
  Scale min_scale;
  std::array<int8_t, Form.groups()> group_scales = {1};
  std::array<uint8_t, Form.groups()> group_mins = {Form.has_mins() ? 1 : 0};
  std::array<uint8_t, Form.size> codes;

  void decode(float* out) const {
    constexpr bool kHasCodebook = Form.has_codebook();
    for (size_t g = 0; g < Form.groups(); ++g) {
      const float step = static_cast<float>(scale) * group_scales[g];
      const float min = static_cast<float>(min_scale) * group_mins[g];
      for (size_t i = g * Form.group; i < (g + 1) * Form.group; ++i) {
        const int level = kHasCodebook ? Form.codebook[codes[i]] : codes[i];
        out[i] = step * static_cast<float>(level - Form.zero) - min;
      }
    }
  }
};

namespace encodings {

// The element at `index` of an array that may not be aligned.
template <class Stored>
Stored element(const void* bytes, size_t index) {
  Stored stored;
  std::memcpy(&stored, static_cast<const std::byte*>(bytes) + index * sizeof stored, sizeof stored);
  return stored;
}

// Bit i becomes the lowest bit of byte i.
inline uint64_t bits_to_bytes(uint8_t bits) {
  // The product puts bit i into the top bit of byte 7 - i.
  return __builtin_bswap64(bits * 0x8040201008040201ULL & 0x8080808080808080ULL) >> 7;
}

// Each of `Count` bytes holds fields of `Bits` bits, lowest first, for codes that lie `Count`
// apart. Adds the fields to those codes, from bit `At` up.
template <size_t Count, int Bits, int At = 0>
void spread(const uint8_t* bytes, uint8_t* codes) {
  for (size_t field = 0; field < 8 / Bits; ++field) {
    for (size_t i = 0; i < Count; ++i) {
      codes[field * Count + i] |= ((bytes[i] >> (field * Bits)) & ((1 << Bits) - 1)) << At;
    }
  }
}

}  // namespace encodings
}  // namespace tensai
