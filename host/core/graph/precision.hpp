#pragma once

#include <string>

#include "host/core/graph/weight.hpp"

namespace tensai {

enum class Precision {
  automatic,
  q8,
  q4,
  native,  // the stored values
  f32,     // the stored values, with activations and state in f32 too
};

// As the flag that asks for it: q8, q4, native or f32.
std::string_view name_of(Precision precision);

struct PrecisionChoice {
  Precision chosen;  // never automatic
  std::string reason;
  bool forced_by_memory = false;  // int4 that nobody asked for, which the user must be told
};

// A float file becomes int8 if that fits, else int4. A quantized one is rounded again only with
// `requantize`, and a ternary one never.
PrecisionChoice choose_precision(const Checkpoint& checkpoint, Precision requested,
                                 size_t free_bytes, bool requantize = false);

// The encoding in which a matrix is multiplied.
const Encoding& matrix_encoding(const Weight& weight, Precision precision);

}  // namespace tensai
