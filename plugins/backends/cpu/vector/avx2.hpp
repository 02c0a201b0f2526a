#pragma once

#include <immintrin.h>

#include <array>

#include "tensai/half.hpp"

namespace tensai::cpu {

inline constexpr const char* kInstructionSet = "AVX2";
inline constexpr size_t kLanes = 8;
inline constexpr size_t kRegisters = 16;
// Two products of an unsigned and a signed byte can overflow the 16 bits that they are summed in.
inline constexpr bool kSignedByteCodes = true;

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

inline I32 dot_pairs(U32 a, U32 b, I32 sum) {
  return sum + I32(_mm256_madd_epi16(__m256i(a), __m256i(b)));
}

template <int Bits>
struct ByteDot {
  using I16 = int16_t __attribute__((vector_size(32)));

  I32 sum;
  I16 pairs;

  template <size_t Index, size_t Count>
  void add(U32 codes, U32 inputs) {
    // How many products can be summed in 16 bits before they must be widened.
    constexpr size_t kRun = Bits >= 7 ? 1 : size_t{128} >> Bits;
    auto left = __m256i(codes);
    auto right = __m256i(inputs);
    if constexpr (Bits == 8) {
      right = _mm256_sign_epi8(right, left);
      left = _mm256_abs_epi8(left);
    }
    auto run = I16(_mm256_maddubs_epi16(left, right));
    if constexpr (Index % kRun != 0) run += pairs;
    // The empty statements keep the compiler from postponing the additions and spilling.
    if constexpr ((Index + 1) % kRun == 0 || Index + 1 == Count) {
      I32 total = dot_pairs(U32(run), U32(_mm256_set1_epi16(1)), sum);
      asm("" : "+x"(total));
      sum = total;
    } else {
      asm("" : "+x"(run));
      pairs = run;
    }
  }
};

}  // namespace tensai::cpu
