#include "kernel.hpp"

namespace tensai::cpu {

const Kernel* find_kernel(std::string_view encoding) {
#ifdef TENSAI_TERNARY_ONLY
  const std::array lists{ternary_kernels()};
#else
  const std::array lists{float_kernels(), small_block_kernels(), large_block_kernels(),
                         grid_kernels(), ternary_kernels()};
#endif
  for (const auto kernels : lists) {
    const auto found = std::ranges::find(kernels, encoding, &Kernel::encoding);
    if (found != kernels.end()) return &*found;
  }
  return nullptr;
}

const Kernel* find_precise_kernel(std::string_view encoding) {
#ifndef TENSAI_TERNARY_ONLY
  const auto found = std::ranges::find(precise_kernels(), encoding, &Kernel::encoding);
  if (found != precise_kernels().end()) return &*found;
#endif
  return find_kernel(encoding);
}

}  // namespace tensai::cpu
