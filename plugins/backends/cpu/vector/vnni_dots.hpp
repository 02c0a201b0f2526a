// Dot products of one instruction each, for vectors of either width.
#pragma once

// Assembly, which keeps the accumulator in its register. With intrinsics GCC may copy it.
#ifdef __AVX512VNNI__
#define TENSAI_VNNI(instruction) instruction " %2, %1, %0"
#else
#define TENSAI_VNNI(instruction) "%{vex%} " instruction " %2, %1, %0"
#endif

namespace tensai::cpu {

inline constexpr bool kFusedDots = true;
inline constexpr bool kSignedByteCodes = false;

inline I32 dot_pairs(U32 a, U32 b, I32 sum) {
  asm(TENSAI_VNNI("vpdpwssd") : "+v"(sum) : "v"(a), "v"(b));
  return sum;
}

template <int Bits>
struct ByteDot {
  I32 sum;

  template <size_t Index, size_t Count>
  void add(U32 codes, U32 inputs) {
    I32 total = sum;
    asm(TENSAI_VNNI("vpdpbusd") : "+v"(total) : "v"(codes), "v"(inputs));
    sum = total;
  }
};

}  // namespace tensai::cpu
