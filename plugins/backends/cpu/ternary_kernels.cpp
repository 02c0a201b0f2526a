#include "block_format.hpp"
#include "tensai/ternary_types.hpp"

namespace tensai::cpu {
namespace {

using namespace encodings;

// Types of one form differ only in how they are read, and share all other code.
template <class Stored, class Twin>
constexpr Kernel kernel_like() {
  static_assert(std::is_same_v<Block<Stored::kForm>, Block<Twin::kForm>>);
  Kernel kernel = make_kernel<BlockFormat<Twin>>();
  kernel.encoding = Stored::kName;
  kernel.pack = pack<BlockFormat<Stored>>;
  return kernel;
}

}  // namespace

std::span<const Kernel> ternary_kernels() {
  static constexpr std::array kKernels{
      make_kernel<BlockFormat<TQ2_0>>(), kernel_like<TQ1_0, TQ2_0>(),
      make_kernel<BlockFormat<PQ2_0>>(), kernel_like<PTQ1_0, PQ2_0>(),
      make_kernel<BlockFormat<Q2_0>>(),  make_kernel<BlockFormat<Q1_0>>()};
  return kKernels;
}

}  // namespace tensai::cpu
