#pragma once

#include <sys/mman.h>

#include <cstddef>

#include "tensai/error.hpp"

namespace tensai::cpu {

// Zeroed memory that costs nothing until it is touched.
class LazyMemory {
 public:
  explicit LazyMemory(size_t size)
      : size_(size),
        address_(mmap(nullptr, size, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)) {
    if (address_ == MAP_FAILED) {
      throw Error(
          text("cannot reserve ", size >> 20, " MiB for a layer's state: lower -kv-memory"));
    }
    madvise(address_, size, MADV_HUGEPAGE);
  }
  LazyMemory(const LazyMemory&) = delete;
  LazyMemory& operator=(const LazyMemory&) = delete;
  ~LazyMemory() { munmap(address_, size_); }

  std::byte* data() const { return static_cast<std::byte*>(address_); }

 private:
  size_t size_;
  void* address_;
};

}  // namespace tensai::cpu
