#include "float_format.hpp"

namespace tensai::cpu {
namespace {

constexpr std::string_view kF32 = "F32";
constexpr std::string_view kF16 = "F16";
constexpr std::string_view kBF16 = "BF16";

constexpr std::array kKernels{make_kernel<FloatFormat<float, kF32>>(),
                              make_kernel<FloatFormat<Half, kF16>>(),
                              make_kernel<FloatFormat<BrainFloat, kBF16>>()};

#ifdef __AVX512F__
struct BrainProduct {
  static F32 add(U32 a, U32 b, F32 sum) { return dot_brain_pairs(a, b, sum); }
};

// A word holds two neighbouring inputs, which doubles the speed. Activations are rounded to BF16.
struct BrainPairFormat : FloatFormat<uint32_t, kBF16, BrainProduct> {
  static constexpr size_t kInputs = 2 * Packed::kInputs;
  static constexpr size_t kTileRows = 8;  // these dots take longer, so more must be under way

  static void pack(const std::byte* rows, size_t row_count, size_t width, Packed* slabs) {
    for (size_t first = 0; first < width; first += kInputs, ++slabs) {
      for (size_t row = 0; row < row_count; ++row) {
        std::array<uint32_t, Packed::kInputs> pairs{};
        std::memcpy(pairs.data(), rows + (row * width + first) * sizeof(BrainFloat),
                    std::min(kInputs, width - first) * sizeof(BrainFloat));
        for (size_t pair = 0; pair < pairs.size(); ++pair) slabs->values[pair][row] = pairs[pair];
      }
    }
  }

  static void prepare(const float* values, size_t count, Record* records, size_t stride) {
    F32 halves[2];
    for_each_vector(count, [&](size_t i, auto lanes) {
      halves[1] = F32{};
      halves[i / kLanes % 2] = load(values + i, lanes);
      store(F32(to_brain_pairs(halves[0], halves[1])), records[i / kInputs * stride].data());
    });
  }
};

constexpr std::array kWithBrainDots{kKernels[0], kKernels[1],
                                    make_kernel<BrainPairFormat>("pairs/1")};
#endif

}  // namespace

std::span<const Kernel> float_kernels() {
#ifdef __AVX512F__
  if (has_brain_dots()) return kWithBrainDots;
#endif
  return kKernels;
}

}  // namespace tensai::cpu
