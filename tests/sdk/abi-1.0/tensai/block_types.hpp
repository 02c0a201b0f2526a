// ggml's quantized types whose codes are stored one by one: their bytes, and how to read them.
#pragma once

#include <string_view>

#include "tensai/block_form.hpp"

namespace tensai::encodings {

struct Q8_0 {
  static constexpr std::string_view kName = "Q8_0";
  static constexpr BlockForm kForm{.size = 32, .group = 32, .bits = 8, .zero = 128};
  Half scale;
  std::array<uint8_t, 32> values;  // two's complement

  Block<kForm> read() const {
    Block<kForm> block{.scale = scale};
    for (size_t i = 0; i < 32; ++i) block.codes[i] = values[i] ^ 0x80;
    return block;
  }
};

// The codes of the 4- and 5-bit types with blocks of 32.
template <BlockForm Form>
Block<Form> with_codes(Block<Form> block, const std::array<uint8_t, 16>& nibbles,
                       const std::array<uint8_t, 4>& fifth_bits = {}) {
  spread<16, 4>(nibbles.data(), block.codes.data());
  if constexpr (Form.bits == 5) {
    for (size_t byte = 0; byte < 4; ++byte) {
      const uint64_t codes =
          element<uint64_t>(block.codes.data(), byte) | (bits_to_bytes(fifth_bits[byte]) << 4);
      std::memcpy(&block.codes[8 * byte], &codes, sizeof codes);
    }
  }
  return block;
}

inline Half negated(Half value) { return {static_cast<uint16_t>(value.bits ^ 0x8000)}; }

struct Q4_0 {
  static constexpr std::string_view kName = "Q4_0";
  static constexpr BlockForm kForm{.size = 32, .group = 32, .bits = 4, .zero = 8};
  Half scale;
  std::array<uint8_t, 16> nibbles;

  Block<kForm> read() const { return with_codes<kForm>({scale}, nibbles); }
};

struct Q4_1 {
  static constexpr std::string_view kName = "Q4_1";
  static constexpr BlockForm kForm{.size = 32, .group = 32, .bits = 4, .min_bits = 1};
  Half scale;
  Half lowest;
  std::array<uint8_t, 16> nibbles;

  Block<kForm> read() const { return with_codes<kForm>({scale, negated(lowest)}, nibbles); }
};

struct Q5_0 {
  static constexpr std::string_view kName = "Q5_0";
  static constexpr BlockForm kForm{.size = 32, .group = 32, .bits = 5, .zero = 16};
  Half scale;
  std::array<uint8_t, 4> fifth_bits;
  std::array<uint8_t, 16> nibbles;

  Block<kForm> read() const { return with_codes<kForm>({scale}, nibbles, fifth_bits); }
};

struct Q5_1 {
  static constexpr std::string_view kName = "Q5_1";
  static constexpr BlockForm kForm{.size = 32, .group = 32, .bits = 5, .min_bits = 1};
  Half scale;
  Half lowest;
  std::array<uint8_t, 4> fifth_bits;
  std::array<uint8_t, 16> nibbles;

  Block<kForm> read() const {
    return with_codes<kForm>({scale, negated(lowest)}, nibbles, fifth_bits);
  }
};

struct Q2_K {
  static constexpr std::string_view kName = "Q2_K";
  static constexpr BlockForm kForm{.size = 256, .group = 16, .bits = 2, .min_bits = 4};
  std::array<uint8_t, 16> groups;  // the scale in the low half, the min in the high
  std::array<uint8_t, 64> pairs;
  Half scale;
  Half min_scale;

  Block<kForm> read() const {
    Block<kForm> block{scale, min_scale};
    for (size_t g = 0; g < 16; ++g) {
      block.group_scales[g] = static_cast<int8_t>(groups[g] & 15);
      block.group_mins[g] = groups[g] >> 4;
    }
    for (size_t half = 0; half < 2; ++half)
      spread<32, 2>(&pairs[32 * half], &block.codes[128 * half]);
    return block;
  }
};

struct Q3_K {
  static constexpr std::string_view kName = "Q3_K";
  static constexpr BlockForm kForm{.size = 256, .group = 16, .bits = 3, .zero = 4};
  std::array<uint8_t, 32> third_bits;
  std::array<uint8_t, 64> pairs;
  std::array<uint8_t, 8> scale_nibbles;
  std::array<uint8_t, 4> scale_tops;
  Half scale;

  Block<kForm> read() const {
    Block<kForm> block{scale};
    std::array<uint8_t, 16> biased{};
    spread<8, 4>(scale_nibbles.data(), biased.data());
    spread<4, 2, 4>(scale_tops.data(), biased.data());
    for (size_t g = 0; g < 16; ++g) block.group_scales[g] = static_cast<int8_t>(biased[g] - 32);
    for (size_t half = 0; half < 2; ++half)
      spread<32, 2>(&pairs[32 * half], &block.codes[128 * half]);
    spread<32, 1, 2>(third_bits.data(), block.codes.data());
    return block;
  }
};

// The start of Q4_K and Q5_K: two scales, then eight 6-bit group scales and eight 6-bit mins.
struct TwoLevelScales {
  Half scale;
  Half min_scale;
  std::array<uint8_t, 12> packed;

  template <BlockForm Form>
  Block<Form> read_with(const std::array<uint8_t, 128>& nibbles) const {
    Block<Form> block{scale, min_scale};
    for (size_t g = 0; g < 4; ++g) {
      const int low_scale = packed[g];
      const int low_min = packed[4 + g];
      const int shared = packed[8 + g];
      block.group_scales[g] = static_cast<int8_t>(low_scale & 63);
      block.group_mins[g] = low_min & 63;
      block.group_scales[4 + g] = static_cast<int8_t>((low_scale >> 6 << 4) | (shared & 15));
      block.group_mins[4 + g] = (low_min >> 6 << 4) | (shared >> 4);
      spread<32, 4>(&nibbles[32 * g], &block.codes[64 * g]);
    }
    return block;
  }
};

struct Q4_K {
  static constexpr std::string_view kName = "Q4_K";
  static constexpr BlockForm kForm{.size = 256, .group = 32, .bits = 4, .min_bits = 6};
  TwoLevelScales scales;
  std::array<uint8_t, 128> nibbles;

  Block<kForm> read() const { return scales.read_with<kForm>(nibbles); }
};

struct Q5_K {
  static constexpr std::string_view kName = "Q5_K";
  static constexpr BlockForm kForm{.size = 256, .group = 32, .bits = 5, .min_bits = 6};
  TwoLevelScales scales;
  std::array<uint8_t, 32> fifth_bits;
  std::array<uint8_t, 128> nibbles;

  Block<kForm> read() const {
    Block<kForm> block = scales.read_with<kForm>(nibbles);
    spread<32, 1, 4>(fifth_bits.data(), block.codes.data());
    return block;
  }
};

struct Q6_K {
  static constexpr std::string_view kName = "Q6_K";
  static constexpr BlockForm kForm{.size = 256, .group = 16, .bits = 6, .zero = 32};
  std::array<uint8_t, 128> nibbles;
  std::array<uint8_t, 64> top_bits;
  std::array<int8_t, 16> group_scales;
  Half scale;

  Block<kForm> read() const {
    Block<kForm> block{.scale = scale, .group_scales = group_scales};
    for (size_t half = 0; half < 2; ++half) {
      spread<64, 4>(&nibbles[64 * half], &block.codes[128 * half]);
      spread<32, 2, 4>(&top_bits[32 * half], &block.codes[128 * half]);
    }
    return block;
  }
};

inline constexpr std::array<uint8_t, 16> kNonLinearLevels =
    codebook_of({-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113}, 128);

struct IQ4_NL {
  static constexpr std::string_view kName = "IQ4_NL";
  static constexpr BlockForm kForm{
      .size = 32, .group = 32, .bits = 4, .zero = 128, .codebook = kNonLinearLevels};
  Half scale;
  std::array<uint8_t, 16> nibbles;

  Block<kForm> read() const { return with_codes<kForm>({scale}, nibbles); }
};

struct IQ4_XS {
  static constexpr std::string_view kName = "IQ4_XS";
  static constexpr BlockForm kForm{
      .size = 256, .group = 32, .bits = 4, .zero = 128, .codebook = kNonLinearLevels};
  Half scale;
  uint16_t scale_tops;
  uint32_t scale_nibbles;
  std::array<uint8_t, 128> nibbles;

  Block<kForm> read() const {
    Block<kForm> block{scale};
    for (size_t g = 0; g < 8; ++g) {
      const uint32_t biased = ((scale_nibbles >> (4 * g)) & 15) | ((scale_tops >> (2 * g)) & 3)
                                                                      << 4;
      block.group_scales[g] = static_cast<int8_t>(biased - 32);
      spread<16, 4>(&nibbles[16 * g], &block.codes[32 * g]);
    }
    return block;
  }
};

// 4-bit floats, doubled to make them whole numbers, with a power of two for a scale.
struct MXFP4 {
  static constexpr std::string_view kName = "MXFP4";
  static constexpr BlockForm kForm{
      .size = 32,
      .group = 32,
      .bits = 4,
      .zero = 12,
      .wide_scale = true,
      .codebook = codebook_of({0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12}, 12)};
  uint8_t exponent;
  std::array<uint8_t, 16> nibbles;

  Block<kForm> read() const {
    // 2^(exponent - 128), of which the lowest two are subnormal.
    const auto bits = static_cast<uint16_t>(exponent < 2 ? 0x20 << exponent : (exponent - 1) << 7);
    return with_codes<kForm>({{bits}}, nibbles);
  }
};

}  // namespace tensai::encodings
