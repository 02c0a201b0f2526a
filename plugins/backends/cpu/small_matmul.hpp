#pragma once

#include "vector.hpp"

namespace tensai::cpu {

// Words are floats if the sum is F32, and pairs of int16 if it is I32.
struct WordProduct {
  static F32 add(U32 a, U32 b, F32 sum) { return fma(F32(a), F32(b), sum); }
  static I32 add(U32 a, U32 b, I32 sum) { return dot_pairs(a, b, sum); }
};

// A matrix of Rows by Vectors that lives in registers and grows by outer products.
template <class Sum, size_t Rows, size_t Vectors, class Products = WordProduct>
struct SmallMatmul {
  Sum sums[Rows][Vectors];

  template <class Body>
  void each(Body body) {
    repeat<Rows * Vectors>(
        [&](size_t i) { body(sums[i / Vectors][i % Vectors], i / Vectors, i % Vectors); });
  }

  void clear() {
    each([](Sum& sum, size_t, size_t) { sum = Sum{}; });
  }
  void load_from(const float* from, size_t stride) {
    each(
        [&](Sum& sum, size_t row, size_t v) { sum = Sum(load(from + row * stride + v * kLanes)); });
  }
  void store_to(float* to, size_t stride) {
    each([&](Sum& sum, size_t row, size_t v) { store(F32(sum), to + row * stride + v * kLanes); });
  }

  // `column` has a word for each row.
  template <class Word, class Element>
  void add(const Word* column, size_t stride, const Element* line) {
    F32 right[Vectors];
    repeat<Vectors>([&](size_t v) { right[v] = widen(line + v * kLanes); });
    each([&](Sum& sum, size_t row, size_t v) {
      sum = Products::add(splat_bytes(column + row * stride), U32(right[v]), sum);
    });
  }
};

}  // namespace tensai::cpu
