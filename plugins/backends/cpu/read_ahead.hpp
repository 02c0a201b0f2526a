#pragma once

#include <cstddef>

#include "vector.hpp"

namespace tensai::cpu {

inline constexpr size_t kCacheLine = 64;

// Asks for memory that will be needed soon, a little with each piece of work.
struct ReadAhead {
  const std::byte* next;
  size_t stride;  // less than a line when several tiles share the job

  // For work that consumes this many bytes.
  template <size_t Bytes>
  void advance() {
    constexpr size_t kLines = (Bytes + kCacheLine - 1) / kCacheLine;
    const std::byte* line = next;
    repeat<kLines>([&](size_t) {
      __builtin_prefetch(line, 0, 3);
      line += stride;
    });
    next += Bytes * stride / kCacheLine;
  }
};

inline void prefetch(const void* from, size_t bytes) {
  for (size_t offset = 0; offset < bytes; offset += kCacheLine) {
    __builtin_prefetch(static_cast<const std::byte*>(from) + offset, 0, 2);
  }
}

}  // namespace tensai::cpu
