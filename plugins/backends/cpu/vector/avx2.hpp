#pragma once

#include <immintrin.h>

#include <array>

#include "tensai/half.hpp"

namespace tensai::cpu {

#ifdef __AVXVNNI__
inline constexpr const char* kInstructionSet = "AVX-VNNI";
#else
inline constexpr const char* kInstructionSet = "AVX2";
#endif
inline constexpr size_t kLanes = 8;
inline constexpr size_t kRegisters = 16;

using F32 = float __attribute__((vector_size(32)));
using I32 = int32_t __attribute__((vector_size(32)));
using U32 = uint32_t __attribute__((vector_size(32)));

inline bool pairing_pays() { return false; }

inline F32 fma(F32 a, F32 b, F32 sum) { return _mm256_fmadd_ps(a, b, sum); }

inline F32 widen(const Half* from) {
  return _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from)));
}
inline void narrow(I32 values, int8_t* to) {
  const auto all = __m256i(values);
  const __m128i words =
      _mm_packs_epi32(_mm256_castsi256_si128(all), _mm256_extracti128_si256(all, 1));
  _mm_storeu_si64(to, _mm_packs_epi16(words, words));
}

inline U32 look_up(const std::array<uint8_t, 16>& table, U32 codes) {
  return U32(_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(std::bit_cast<__m128i>(table)),
                                 __m256i(codes)));
}

using TableWord = uint32_t;

// A broadcast is a plain load and a blend runs on any port, so this beats inserts and gathers.
template <size_t Size>
U32 look_up_words(const TableWord* table, const U32& indices) {
  using Word [[gnu::may_alias]] = uint16_t;
  const auto* each = reinterpret_cast<const Word*>(&indices);
  const auto half = [&](size_t word) {
    const auto at = [&](size_t lane) { return __m256(U32{} + table[each[2 * lane + word]]); };
    const auto four = [&](size_t lane) {
      return _mm256_blend_ps(_mm256_blend_ps(at(lane), at(lane + 1), 0x22),
                             _mm256_blend_ps(at(lane + 2), at(lane + 3), 0x88), 0xcc);
    };
    return U32(_mm256_blend_ps(four(0), four(4), 0xf0));
  };
  return half(0) | (half(1) << 16);
}

}  // namespace tensai::cpu
