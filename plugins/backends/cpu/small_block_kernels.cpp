#include "block_format.hpp"
#include "tensai/block_types.hpp"

namespace tensai::cpu {

std::span<const Kernel> small_block_kernels() {
  using namespace encodings;
  return kBlockKernels<Q8_0, Q4_0, Q4_1, Q5_0, Q5_1, IQ4_NL, MXFP4>;
}

}  // namespace tensai::cpu
