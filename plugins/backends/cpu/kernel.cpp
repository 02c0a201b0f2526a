#include "kernel.hpp"

namespace tensai::cpu {

const Kernel* find_kernel(std::string_view encoding) {
  for (const auto kernels : {float_kernels(), small_block_kernels(), large_block_kernels()}) {
    const auto found = std::ranges::find(kernels, encoding, &Kernel::encoding);
    if (found != kernels.end()) return &*found;
  }
  return nullptr;
}

}  // namespace tensai::cpu
