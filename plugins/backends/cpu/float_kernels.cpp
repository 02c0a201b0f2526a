#include "float_format.hpp"

namespace tensai::cpu {
namespace {

constexpr std::string_view kF32 = "F32";
constexpr std::string_view kF16 = "F16";
constexpr std::string_view kBF16 = "BF16";

constexpr std::array kKernels{make_kernel<FloatFormat<float, kF32>>(),
                              make_kernel<FloatFormat<Half, kF16>>(),
                              make_kernel<FloatFormat<BrainFloat, kBF16>>()};

}  // namespace

std::span<const Kernel> float_kernels() { return kKernels; }

}  // namespace tensai::cpu
