// The inverse of each stored type's `read`.
#pragma once

#include "tensai/encodings.hpp"

namespace tensai::encodings {

using Packable = std::tuple<Q8_0, Q4_0, Q4_1, Q5_0, Q5_1, Q2_K, Q3_K, Q4_K, Q5_K, Q6_K, IQ4_NL,
                            IQ4_XS, TQ1_0, TQ2_0>;

// The inverse of `spread`.
template <size_t Count, int Bits, int At = 0>
void squeeze(const uint8_t* __restrict codes, uint8_t* __restrict bytes) {
  for (size_t i = 0; i < Count; ++i) {
    uint8_t byte = 0;
    for (size_t field = 0; field < 8 / Bits; ++field) {
      byte |= ((codes[field * Count + i] >> At) & ((1 << Bits) - 1)) << (field * Bits);
    }
    bytes[i] = byte;
  }
}

// For the types whose blocks are two halves of like bytes.
template <size_t Count, int Bits, int At = 0>
void squeeze_halves(const std::array<uint8_t, 256>& codes, std::array<uint8_t, 2 * Count>& bytes) {
  squeeze<Count, Bits, At>(codes.data(), bytes.data());
  squeeze<Count, Bits, At>(&codes[128], &bytes[Count]);
}

inline void pack(const Block<Q8_0::kForm>& block, Q8_0& stored) {
  stored.scale = block.scale;
  for (size_t i = 0; i < 32; ++i) stored.values[i] = block.codes[i] ^ 0x80;
}

// The 4- and 5-bit types with blocks of 32.
template <class Stored>
  requires(Stored::kForm.size == 32 && Stored::kForm.bits < 8)
void pack(const Block<Stored::kForm>& block, Stored& stored) {
  stored.scale = block.scale;
  squeeze<16, 4>(block.codes.data(), stored.nibbles.data());
  if constexpr (Stored::kForm.has_mins()) stored.lowest = negated(block.min_scale);
  if constexpr (Stored::kForm.bits == 5) {
    for (size_t byte = 0; byte < 4; ++byte) {
      // The product gathers the low bit of each byte in the top byte.
      const uint64_t bits = element<uint64_t>(block.codes.data(), byte) >> 4 & 0x0101010101010101;
      stored.fifth_bits[byte] = bits * 0x0102040810204080 >> 56;
    }
  }
}

inline void pack(const Block<Q2_K::kForm>& block, Q2_K& stored) {
  stored.scale = block.scale;
  stored.min_scale = block.min_scale;
  for (size_t g = 0; g < 16; ++g)
    stored.groups[g] = block.group_scales[g] | block.group_mins[g] << 4;
  squeeze_halves<32, 2>(block.codes, stored.pairs);
}

inline void pack(const Block<Q3_K::kForm>& block, Q3_K& stored) {
  stored.scale = block.scale;
  std::array<uint8_t, 16> biased;
  for (size_t g = 0; g < 16; ++g) biased[g] = block.group_scales[g] + 32;
  squeeze<8, 4>(biased.data(), stored.scale_nibbles.data());
  squeeze<4, 2, 4>(biased.data(), stored.scale_tops.data());
  squeeze_halves<32, 2>(block.codes, stored.pairs);
  squeeze<32, 1, 2>(block.codes.data(), stored.third_bits.data());
}

template <class Stored>
  requires std::same_as<decltype(Stored::scales), TwoLevelScales>
void pack(const Block<Stored::kForm>& block, Stored& stored) {
  stored.scales = {block.scale, block.min_scale};
  std::array<uint8_t, 12>& packed = stored.scales.packed;
  for (size_t g = 0; g < 4; ++g) {
    packed[g] = block.group_scales[g] | block.group_scales[4 + g] >> 4 << 6;
    packed[4 + g] = block.group_mins[g] | block.group_mins[4 + g] >> 4 << 6;
    packed[8 + g] = (block.group_scales[4 + g] & 15) | block.group_mins[4 + g] << 4;
    squeeze<32, 4>(&block.codes[64 * g], &stored.nibbles[32 * g]);
  }
  if constexpr (Stored::kForm.bits == 5) {
    squeeze<32, 1, 4>(block.codes.data(), stored.fifth_bits.data());
  }
}

inline void pack(const Block<Q6_K::kForm>& block, Q6_K& stored) {
  stored.scale = block.scale;
  stored.group_scales = block.group_scales;
  squeeze_halves<64, 4>(block.codes, stored.nibbles);
  squeeze_halves<32, 2, 4>(block.codes, stored.top_bits);
}

inline void pack(const Block<IQ4_XS::kForm>& block, IQ4_XS& stored) {
  stored = {block.scale};
  for (size_t g = 0; g < 8; ++g) {
    const uint32_t biased = block.group_scales[g] + 32;
    stored.scale_nibbles |= (biased & 15) << (4 * g);
    stored.scale_tops |= biased >> 4 << (2 * g);
    squeeze<16, 4>(&block.codes[32 * g], &stored.nibbles[16 * g]);
  }
}

// The inverse of `spread_digits`. Fractions are rounded up, so that no digit comes out too low.
template <size_t Digits, size_t Count>
const uint8_t* squeeze_digits(const uint8_t* codes, std::array<uint8_t, Count>& bytes) {
  for (size_t i = 0; i < Count; ++i) {
    uint16_t number = 0;
    for (size_t digit = 0; digit < 5; ++digit) {
      number = 3 * number + (digit < Digits ? codes[digit * Count + i] : 0);
    }
    bytes[i] = static_cast<uint16_t>(number * 256 + 242) / 243;
  }
  return codes + Digits * Count;
}

inline void pack(const Block<TQ1_0::kForm>& block, TQ1_0& stored) {
  stored.scale = block.scale;
  const uint8_t* codes = squeeze_digits<5>(block.codes.data(), stored.first_fives);
  squeeze_digits<4>(squeeze_digits<5>(codes, stored.second_fives), stored.fours);
}

inline void pack(const Block<TQ2_0::kForm>& block, TQ2_0& stored) {
  stored.scale = block.scale;
  squeeze_halves<32, 2>(block.codes, stored.pairs);
}

}  // namespace tensai::encodings
