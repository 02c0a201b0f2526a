#pragma once

#include <functional>
#include <span>
#include <vector>

#include "host/core/platform/mapping.hpp"
#include "tensai/abi/backend.h"

namespace tensai {

// The memory for activations and scratch. Buffers whose steps do not overlap share a slot, and
// slots are laid out afresh for each batch, so that a small batch stays in the cache.
class Arena {
 public:
  using Size = std::function<size_t(const tensai_batch&)>;

  // Ids count up from 0.
  uint32_t add_buffer(Size size);
  // Keeps a buffer from its first use to its last. Steps must come in order.
  void use(uint32_t buffer, size_t step);
  // Call once, after the last use.
  void assign_slots();

  // The buffers' addresses by id, valid until the next call.
  void* const* lay_out(const tensai_batch& batch, size_t scratch_bytes);
  std::byte* scratch(size_t thread) const { return scratch_ + thread * scratch_stride_; }

 private:
  struct Buffer {
    Size size;
    size_t first_step = SIZE_MAX;
    size_t last_step = 0;
    size_t slot = 0;
  };

  std::vector<Buffer> buffers_;
  std::vector<uint32_t> used_;  // in the order of first use
  size_t slot_count_ = 0;
  std::vector<void*> addresses_;
  Mapping memory_;
  std::byte* scratch_ = nullptr;
  size_t scratch_stride_ = 0;
};

}  // namespace tensai
