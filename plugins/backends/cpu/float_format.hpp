// Float weights, kept as they are stored, times f32 activations.
#pragma once

#include "make_kernel.hpp"
#include "small_matmul.hpp"
#include "tensai/block_form.hpp"

namespace tensai::cpu {

template <class Element>
struct FloatSlab {
  static constexpr size_t kInputs = 16;

  alignas(F32) Element values[kInputs][kPanelWidth];

  template <class Stored>
  void unpack(const FloatSlab<Stored>& from) {
    for (size_t input = 0; input < kInputs; ++input) {
      for (size_t first = 0; first < kPanelWidth; first += kLanes) {
        store(widen(&from.values[input][first]), &values[input][first]);
      }
    }
  }
};

template <class Element, const std::string_view& Name, class Products = WordProduct>
struct FloatFormat {
  using Packed = FloatSlab<Element>;
  using Unpacked = FloatSlab<float>;
  using Paired = Unpacked;

  static constexpr std::string_view kName = Name;
  static constexpr size_t kInputs = Packed::kInputs;
  static constexpr size_t kRuns = 1;
  static constexpr bool kWorthUnpacking = sizeof(Element) < sizeof(float);
  static constexpr size_t kTileRows = 6;

  using Record = std::array<float, kInputs>;

  static void pack(const std::byte* rows, size_t row_count, size_t width, Packed* slabs) {
    for (size_t first = 0; first < width; first += kInputs, ++slabs) {
      for (size_t row = 0; row < row_count; ++row) {
        for (size_t input = 0; input < std::min(kInputs, width - first); ++input) {
          slabs->values[input][row] =
              encodings::element<Element>(rows, row * width + first + input);
        }
      }
    }
  }

  static void prepare(const float* values, size_t count, Record* records, size_t stride) {
    records[(count - 1) / kInputs * stride] = {};
    for_each_vector(count, [&](size_t i, auto lanes) {
      store(load(values + i, lanes), &records[i / kInputs * stride][i % kInputs]);
    });
  }

  template <size_t Rows, class Slab>
  [[gnu::flatten, gnu::noinline]] static void tile(const Slab* slabs, size_t count,
                                                   const Record* records, Sums* sums,
                                                   ReadAhead ahead) {
    SmallMatmul<F32, Rows, kPanelVectors, Products> product;
    // Summing each chunk apart keeps the rounding error of long rows small.
    product.clear();
    for (const Slab* slab = slabs; slab != slabs + count; ++slab, records += Rows) {
      read_ahead<FloatFormat, Slab>(ahead);
#pragma GCC unroll 4
      for (size_t input = 0; input < kInputs; ++input) {
        product.add(records->data() + input, kInputs, slab->values[input]);
      }
    }
    product.each([&](F32& sum, size_t row, size_t v) { sums[row][v] += sum; });
  }
};

}  // namespace tensai::cpu
