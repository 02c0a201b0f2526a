// The thin layer that every kernel is written over. An instruction set is one header in vector/:
//
//   F32, I32, U32      vectors of kLanes, with the compiler's operators
//   fma, widen, narrow
//   look_up(table, codes)  replaces each byte, which is below 128, by the entry of its low 4 bits
//   look_up_words<Size>(table, indices)  replaces each 16-bit word; the table has TableWords
//   dot_pairs(a, b, sum)   adds to each lane the products of its two int16
//   ByteDot<Bits>      sums, in each lane, Count products of four codes of Bits bits with four
//                      inputs in [-127, 127]. 8-bit codes are signed if kSignedByteCodes.
//   kFusedDots         whether each of those two is one instruction
#pragma once

#include <cstring>
#include <type_traits>
#include <utility>

#if defined(__AVX512VNNI__)
#include "vector/avx512.hpp"
#include "vector/vnni_dots.hpp"
#elif defined(__AVXVNNI__)
#include "vector/avx2.hpp"
#include "vector/vnni_dots.hpp"
#elif defined(__AVX2__)
#include "vector/avx2_dots.hpp"
#else
#include "vector/generic.hpp"
#endif

namespace tensai::cpu {

template <size_t Value>
using Index = std::integral_constant<size_t, Value>;

// Calls body(Index<0>), body(Index<1>), ..., so that arrays indexed by it can live in registers.
template <size_t Count, class Body>
void unrolled(Body body) {
  [&]<size_t... Each>(std::index_sequence<Each...>) {
    (body(Index<Each>{}), ...);
  }(std::make_index_sequence<Count>{});
}

// The same with a plain index, which compiles much faster.
template <size_t Count, class Body>
void repeat(Body body) {
#pragma GCC unroll 64
  for (size_t index = 0; index < Count; ++index) body(index);
}

// Calls body(Index<count>) for a count from 1 to Most.
template <size_t Most, class Body>
void with_constant(size_t count, Body body) {
  if (count == Most) {
    body(Index<Most>{});
  } else if constexpr (Most > 1) {
    with_constant<Most - 1>(count, body);
  }
}

inline F32 splat(float value) { return value - F32{}; }

// The four bytes at `from`, in every lane.
inline U32 splat_bytes(const void* from) {
  uint32_t word = 0;
  std::memcpy(&word, from, sizeof word);
  return U32{} + word;
}

inline U32 shift(U32 words, int left) { return left >= 0 ? words << left : words >> -left; }

// Without carries between them.
inline U32 add_bytes(U32 a, U32 b) {
  using Bytes = uint8_t __attribute__((vector_size(sizeof(U32))));
  return U32(Bytes(a) + Bytes(b));
}

using Shorts = int16_t __attribute__((vector_size(2 * kLanes)));

inline Shorts to_shorts(I32 values) { return __builtin_convertvector(values, Shorts); }

// Writes to[0], to[2], ..., and nothing between them.
inline void store_alternate(Shorts values, int16_t* to) {
  const auto each = std::bit_cast<std::array<int16_t, kLanes>>(values);
  repeat<kLanes>([&](size_t lane) { to[2 * lane] = each[lane]; });
}

inline F32 to_floats(I32 values) { return __builtin_convertvector(values, F32); }

// For values within 2^22 of zero; ties go to even.
inline I32 nearest_integers(F32 values) { return I32(values + 0x1.8p23F) - 0x4b400000; }

template <class Vector>
Vector max(Vector a, Vector b) {
  return a > b ? a : b;
}
template <class Vector>
Vector min(Vector a, Vector b) {
  return a < b ? a : b;
}

// Lanes past `count` are zero.
inline F32 load(const float* from, size_t count = kLanes) {
  F32 values{};
  std::memcpy(&values, from, count * sizeof(float));
  return values;
}
inline void store(F32 values, float* to, size_t count = kLanes) {
  std::memcpy(to, &values, count * sizeof(float));
}

inline F32 widen(const float* from) { return load(from); }
inline F32 widen(const uint32_t* bits) { return load(reinterpret_cast<const float*>(bits)); }
inline F32 widen(const BrainFloat* from) {
  using Words = uint16_t __attribute__((vector_size(2 * kLanes)));
  Words words;
  std::memcpy(&words, from, sizeof words);
  return F32(__builtin_convertvector(words, U32) << 16);
}

// Calls body(first, count) for each whole vector of `size` elements, then for the rest.
template <class Body>
void for_each_vector(size_t size, Body body) {
  size_t first = 0;
  for (; first + kLanes <= size; first += kLanes) body(first, Index<kLanes>{});
  if (first < size) body(first, size - first);
}

// 0, 1, 2, ...
inline I32 lane_numbers() {
  return []<size_t... Lane>(std::index_sequence<Lane...>) {
    return I32{Lane...};
  }(std::make_index_sequence<kLanes>{});
}

// Lane i gets lane i ^ Distance.
template <size_t Distance, class Vector>
Vector exchange(Vector values) {
  return [&]<size_t... Lane>(std::index_sequence<Lane...>) {
    return __builtin_shufflevector(values, values, (Lane ^ Distance)...);
  }(std::make_index_sequence<kLanes>{});
}

// Each lane gets its run of 2 * Distance lanes combined, in an order that never varies.
template <size_t Distance, class Vector, class Combine>
Vector combine_lanes(Vector values, Combine combine) {
  if constexpr (Distance == 0) {
    return values;
  } else {
    return combine_lanes<Distance / 2>(combine(values, exchange<Distance>(values)), combine);
  }
}
template <class Vector, class Combine>
auto reduce(Vector values, Combine combine) {
  return combine_lanes<kLanes / 2>(values, combine)[0];
}
// Lane i of the result combines all lanes of vectors[i]: far cheaper than reducing each alone.
template <size_t Distance = kLanes / 2, class Vector, class Combine>
Vector reduce_each(const Vector* vectors, Combine combine) {
  if constexpr (Distance == 0) {
    return vectors[0];
  } else {
    Vector halved[Distance];
    [&]<size_t... Lane>(std::index_sequence<Lane...>) {
      repeat<Distance>([&](size_t i) {
        const Vector a = vectors[i];
        const Vector b = vectors[i + Distance];
        halved[i] = combine(
            __builtin_shufflevector(a, b, ((Lane & Distance) ? kLanes + Lane - Distance : Lane)...),
            __builtin_shufflevector(a, b,
                                    ((Lane & Distance) ? kLanes + Lane : Lane + Distance)...));
      });
    }(std::make_index_sequence<kLanes>{});
    return reduce_each<Distance / 2>(halved, combine);
  }
}

template <class Vector>
auto sum_of(Vector values) {
  return reduce(values, [](Vector a, Vector b) { return a + b; });
}
template <class Vector>
auto max_of(Vector values) {
  return reduce(values, [](Vector a, Vector b) { return max(a, b); });
}

}  // namespace tensai::cpu
