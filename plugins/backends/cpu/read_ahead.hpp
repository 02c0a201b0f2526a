#pragma once

#include <cstddef>

#include "vector.hpp"

namespace tensai::cpu {

inline constexpr size_t kCacheLine = 64;

// Asks for memory that will be needed soon, a little with each piece of work: a burst of requests
// would stall the core.
struct ReadAhead {
  const std::byte* next;
  size_t stride;  // less than a line when several tiles share the job

  template <size_t Requests, int CacheLevel = 1>
  void advance() {
    repeat<Requests>([&](size_t) {
      __builtin_prefetch(next, 0, 4 - CacheLevel);
      next += stride;
    });
  }
};

constexpr size_t lines_in(size_t bytes) { return (bytes + kCacheLine - 1) / kCacheLine; }

inline void prefetch(const void* from, size_t bytes) {
  for (size_t offset = 0; offset < bytes; offset += kCacheLine) {
    __builtin_prefetch(static_cast<const std::byte*>(from) + offset, 0, 2);
  }
}

}  // namespace tensai::cpu
