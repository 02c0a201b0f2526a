#include "block_format.hpp"
#include "tensai/block_types.hpp"

namespace tensai::cpu {

std::span<const Kernel> large_block_kernels() {
  using namespace encodings;
  return kBlockKernels<Q2_K, Q3_K, Q4_K, Q5_K, Q6_K, IQ4_XS>;
}

// Q6_K is the output matrix of nearly every mix.
std::span<const Kernel> precise_kernels() {
  using encodings::Q6_K;
  static constexpr std::array kKernels{make_kernel<BlockFormat<Q6_K, FineRecord<Q6_K::kForm>>>()};
  return kKernels;
}

}  // namespace tensai::cpu
