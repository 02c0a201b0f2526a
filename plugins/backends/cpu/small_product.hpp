#pragma once

#include "vector.hpp"

namespace tensai::cpu {

// A float matrix of Rows by Vectors that lives in registers and grows by outer products.
template <size_t Rows, size_t Vectors>
struct SmallProduct {
  F32 sums[Rows][Vectors];

  template <class Body>
  void each(Body body) {
    repeat<Rows * Vectors>(
        [&](size_t i) { body(sums[i / Vectors][i % Vectors], i / Vectors, i % Vectors); });
  }

  void clear() {
    each([](F32& sum, size_t, size_t) { sum = F32{}; });
  }
  void load_from(const float* from, size_t stride) {
    each([&](F32& sum, size_t row, size_t v) { sum = load(from + row * stride + v * kLanes); });
  }
  void store_to(float* to, size_t stride) {
    each([&](F32& sum, size_t row, size_t v) { store(sum, to + row * stride + v * kLanes); });
  }

  template <class Element>
  void add(const float* column, size_t stride, const Element* line) {
    F32 right[Vectors];
    unrolled<Vectors>([&](auto v) { right[v] = widen(line + v * kLanes); });
    each([&](F32& sum, size_t row, size_t v) {
      sum = fma(splat(column[row * stride]), right[v], sum);
    });
  }
};

}  // namespace tensai::cpu
