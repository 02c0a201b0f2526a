// Dot products for CPUs without VNNI.
#pragma once

#include "avx2.hpp"

namespace tensai::cpu {

inline constexpr bool kFusedDots = false;
// Two products of an unsigned and a signed byte can overflow the 16 bits that they are summed in.
inline constexpr bool kSignedByteCodes = true;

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
