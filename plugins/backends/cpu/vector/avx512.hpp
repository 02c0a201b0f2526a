#pragma once

#include <immintrin.h>

#include <array>

#include "tensai/half.hpp"

namespace tensai::cpu {

inline constexpr const char* kInstructionSet = "AVX-512";
inline constexpr size_t kLanes = 16;
inline constexpr size_t kRegisters = 32;

using F32 = float __attribute__((vector_size(64)));
using I32 = int32_t __attribute__((vector_size(64)));
using U32 = uint32_t __attribute__((vector_size(64)));

// AMD's cores add on four ports and multiply on two. Intel's have two for everything.
inline bool pairing_pays() { return __builtin_cpu_is("amd"); }

inline F32 fma(F32 a, F32 b, F32 sum) { return _mm512_fmadd_ps(a, b, sum); }

inline F32 widen(const Half* from) {
  return _mm512_cvtph_ps(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(from)));
}
inline void narrow(I32 values, int8_t* to) {
  _mm_storeu_si128(reinterpret_cast<__m128i*>(to), _mm512_cvtepi32_epi8(__m512i(values)));
}

inline U32 look_up(const std::array<uint8_t, 16>& table, U32 codes) {
  return U32(
      _mm512_shuffle_epi8(_mm512_broadcast_i32x4(std::bit_cast<__m128i>(table)), __m512i(codes)));
}

using TableWord = uint16_t;

// A permutation picks among 64 words, and each higher bit of an index between two such picks.
template <size_t Size>
U32 look_up_words(const TableWord* table, U32 indices) {
  if constexpr (Size == 64) {
    return U32(_mm512_permutex2var_epi16(_mm512_loadu_si512(table), __m512i(indices),
                                         _mm512_loadu_si512(table + 32)));
  } else {
    const __mmask32 upper = _mm512_test_epi16_mask(__m512i(indices), _mm512_set1_epi16(Size / 2));
    return U32(
        _mm512_mask_blend_epi16(upper, __m512i(look_up_words<Size / 2>(table, indices)),
                                __m512i(look_up_words<Size / 2>(table + Size / 2, indices))));
  }
}

inline bool has_brain_dots() { return __builtin_cpu_supports("avx512bf16"); }

// Assembly, so that the rest of the plugin runs on CPUs without these two.
inline F32 dot_brain_pairs(U32 a, U32 b, F32 sum) {
  asm("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
  return sum;
}
inline U32 to_brain_pairs(F32 first, F32 second) {
  U32 pairs;
  asm("vcvtne2ps2bf16 %1, %2, %0" : "=v"(pairs) : "v"(first), "v"(second));
  return pairs;
}

}  // namespace tensai::cpu
