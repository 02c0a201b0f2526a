// Codes of any width, stored without waste and read back with a few shifts.
#pragma once

#include <algorithm>

#include "vector.hpp"

namespace tensai::cpu {

// Holds Count vectors of byte-sized codes, each of Bits bits. A stored byte holds as many whole
// codes as fit; the bits left over in all of them are spliced into the remaining codes.
//
// One byte of each plane, high bits first, for the eight codes a to h:
//
//   4 bits   plane 0: eeee aaaa   1: ffff bbbb   2: gggg cccc   3: hhhh dddd
//   6 bits   plane 0: gg aaaaaa   1: gg bbbbbb   2: gg cccccc
//                  3: hh dddddd   4: hh eeeeee   5: hh ffffff
template <int Bits, size_t Count>
class Planes {
 public:
  template <size_t Which>
  U32 get() const {
    U32 codes{};
    for_each_field<Which>([&](size_t plane, int stored_at, int code_at, uint32_t mask) {
      codes |= shift(planes_[plane], code_at - stored_at) & (mask << code_at);
    });
    return codes;
  }

  // Into planes that start as zero.
  template <size_t Which>
  void set(U32 codes) {
    for_each_field<Which>([&](size_t plane, int stored_at, int code_at, uint32_t mask) {
      planes_[plane] |= shift(codes, stored_at - code_at) & (mask << stored_at);
    });
  }

  // Code vector `which` is the low bits of this plane's bytes.
  U32 plane(size_t which) const { return planes_[which]; }

 private:
  static constexpr size_t kPlanes = Bits * Count / 8;
  static constexpr int kWholePerByte = 8 / Bits;
  static constexpr int kSpare = 8 % Bits;

  static constexpr uint32_t mask_of(int width) { return ((1U << width) - 1) * 0x01010101U; }

  template <size_t Which, class Visit>
  static void for_each_field(Visit visit) {
    if constexpr (Which < kWholePerByte * kPlanes) {
      visit(Which % kPlanes, Which / kPlanes * Bits, 0, mask_of(Bits));
    } else {
      // Positions in the string of all planes' spare bits.
      constexpr int kBegin = (Which - kWholePerByte * kPlanes) * Bits;
      unrolled<kPlanes>([&](auto plane) {
        constexpr int kPlaneBegin = plane * kSpare;
        constexpr int kFrom = std::max(kBegin, kPlaneBegin);
        constexpr int kTo = std::min(kBegin + Bits, kPlaneBegin + kSpare);
        if constexpr (kFrom < kTo) {
          visit(plane, 8 - kSpare + kFrom - kPlaneBegin, kFrom - kBegin, mask_of(kTo - kFrom));
        }
      });
    }
  }

  U32 planes_[kPlanes];
};

}  // namespace tensai::cpu
