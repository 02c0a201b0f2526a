// Portable conversions for the two 16-bit float formats.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

namespace tensai {

// IEEE 754 binary16.
struct Half {
  uint16_t bits;

  // Rounds to nearest, ties to even.
  static Half from(float value) {
    const auto raw = std::bit_cast<uint32_t>(value);
    const uint32_t sign = (raw >> 16) & 0x8000;
    const float size = std::fabs(value);
    uint32_t rest = 0;
    if (std::isnan(value)) {
      rest = 0x7e00;
    } else if (size >= 65520.0F) {
      rest = 0x7c00;
    } else if (size < 0x1p-14F) {
      // Floats next to 0.5 are spaced like subnormal halves, so the addition does the rounding.
      rest = std::bit_cast<uint32_t>(size + 0.5F) - std::bit_cast<uint32_t>(0.5F);
    } else {
      const uint32_t rebiased = std::bit_cast<uint32_t>(size) - (112U << 23);
      rest = (rebiased + 0xfff + ((rebiased >> 13) & 1)) >> 13;
    }
    return {static_cast<uint16_t>(sign | rest)};
  }

  explicit operator float() const {
    const uint32_t size = bits & 0x7fffU;
    const float normal =
        std::bit_cast<float>((size << 13) + ((size >= 0x7c00 ? 224U : 112U) << 23));
    const float magnitude = size < 0x400 ? static_cast<float>(size) * 0x1p-24F : normal;
    return std::bit_cast<float>(std::bit_cast<uint32_t>(magnitude) | ((bits & 0x8000U) << 16));
  }
};

// The upper half of a float.
struct BrainFloat {
  uint16_t bits;

  explicit operator float() const { return std::bit_cast<float>(uint32_t{bits} << 16); }
};

}  // namespace tensai
