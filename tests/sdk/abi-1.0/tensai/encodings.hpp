// The encodings in which weights are stored in files.
#pragma once

#include <string_view>
#include <tuple>

#include "tensai/block_types.hpp"
#include "tensai/grid_types.hpp"
#include "tensai/ternary_types.hpp"

namespace tensai {
namespace encodings {

using Quantized =
    std::tuple<Q8_0, Q4_0, Q4_1, Q5_0, Q5_1, Q2_K, Q3_K, Q4_K, Q5_K, Q6_K, IQ4_NL, IQ4_XS, MXFP4>;
using Ternary = std::tuple<TQ1_0, TQ2_0, Q1_0, Q2_0, PTQ1_0, PQ2_0>;
using Gridded = std::tuple<IQ1_S, IQ1_M, IQ2_XXS, IQ2_XS, IQ2_S, IQ3_XXS, IQ3_S>;

template <class Stored>
void decode_floats(const void* bytes, size_t count, float* out) {
  for (size_t i = 0; i < count; ++i) out[i] = static_cast<float>(element<Stored>(bytes, i));
}

template <class Stored>
void decode_blocks(const void* bytes, size_t count, float* out) {
  for (size_t index = 0; index < count / Stored::kForm.size; ++index) {
    element<Stored>(bytes, index).read().decode(out + index * Stored::kForm.size);
  }
}

}  // namespace encodings

// An encoding, for code that learns which one at run time. Blocks run along the last axis.
struct Encoding {
  std::string_view name;
  size_t block_size;
  size_t block_bytes;
  // Writes `count` values, a multiple of the block size.
  void (*decode)(const void* bytes, size_t count, float* out);

  constexpr bool quantized() const { return block_size > 1; }
  constexpr size_t bytes(size_t count) const { return count / block_size * block_bytes; }
};

inline constexpr auto kEncodings = std::apply(
    []<class... Stored>(Stored...) {
      using namespace encodings;
      return std::array{
          Encoding{"F32", 1, 4, decode_floats<float>}, Encoding{"F16", 1, 2, decode_floats<Half>},
          Encoding{"BF16", 1, 2, decode_floats<BrainFloat>},
          Encoding{Stored::kName, Stored::kForm.size, sizeof(Stored), decode_blocks<Stored>}...};
    },
    std::tuple_cat(encodings::Quantized{}, encodings::Ternary{}, encodings::Gridded{}));

// Null for a name that this SDK does not know.
inline const Encoding* find_encoding(std::string_view name) {
  const auto* found = std::ranges::find(kEncodings, name, &Encoding::name);
  return found == kEncodings.end() ? nullptr : found;
}

}  // namespace tensai
