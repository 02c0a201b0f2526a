#include "block_format.hpp"
#include "tensai/block_types.hpp"

namespace tensai::cpu {

std::span<const Kernel> large_block_kernels() {
  using namespace encodings;
  return kBlockKernels<Q2_K, Q3_K, Q4_K, Q5_K, Q6_K, IQ4_XS>;
}

}  // namespace tensai::cpu
