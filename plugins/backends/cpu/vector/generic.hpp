// The compiler's own vectors, which become SSE2, NEON or plain loops.
#pragma once

#include <cstddef>

#include <array>

#include "tensai/half.hpp"

namespace tensai::cpu {

inline constexpr const char* kInstructionSet = "portable";
inline constexpr size_t kLanes = 4;
inline constexpr size_t kRegisters = 16;
inline constexpr bool kFusedDots = false;
inline constexpr bool kSignedByteCodes = true;

using F32 = float __attribute__((vector_size(16)));
using I32 = int32_t __attribute__((vector_size(16)));
using U32 = uint32_t __attribute__((vector_size(16)));
using I16 = int16_t __attribute__((vector_size(16)));
using U16 = uint16_t __attribute__((vector_size(16)));

inline bool pairing_pays() { return false; }

inline F32 fma(F32 a, F32 b, F32 sum) { return a * b + sum; }

inline F32 widen(const Half* from) {
  const I32 bits{from[0].bits, from[1].bits, from[2].bits, from[3].bits};
  const I32 size = bits & 0x7fff;
  const auto subnormal = I32(__builtin_convertvector(size, F32) * 0x1p-24F);
  const I32 normal = (size << 13) + (112 << 23) + ((size >= 0x7c00) & (112 << 23));
  return F32(U32(size < 0x400 ? subnormal : normal) | (U32(bits & 0x8000) << 16));
}
inline void narrow(I32 values, int8_t* to) {
  for (size_t lane = 0; lane < kLanes; ++lane) to[lane] = static_cast<int8_t>(values[lane]);
}

[[gnu::noinline]] inline U32 look_up(const std::array<uint8_t, 16>& table, U32 codes) {
  auto bytes = std::bit_cast<std::array<uint8_t, 16>>(codes);
  for (uint8_t& byte : bytes) byte = table[byte % 16];
  return std::bit_cast<U32>(bytes);
}

using TableWord = uint16_t;

template <size_t Size>
U32 look_up_words(const TableWord* table, U32 indices) {
  auto words = std::bit_cast<std::array<uint16_t, 2 * kLanes>>(indices);
  for (uint16_t& word : words) word = table[word];
  return std::bit_cast<U32>(words);
}

inline I32 low_words(U32 pairs) { return I32(pairs << 16) >> 16; }
inline I32 high_words(U32 pairs) { return I32(pairs) >> 16; }

inline I32 dot_pairs(U32 a, U32 b, I32 sum) {
  return sum + low_words(a) * low_words(b) + high_words(a) * high_words(b);
}

template <int Bits>
struct ByteDot {
  I32 sum;

  template <size_t Index, size_t Count>
  void add(U32 codes, U32 inputs) {
    const auto even = [](U32 bytes) { return I16(U16(bytes) << 8) >> 8; };
    const auto odd = [](U32 bytes) { return I16(bytes) >> 8; };
    const auto pairs = U32(even(codes) * even(inputs) + odd(codes) * odd(inputs));
    sum += low_words(pairs) + high_words(pairs);
  }
};

}  // namespace tensai::cpu
