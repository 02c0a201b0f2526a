// What stays on the device from step to step: weights and sequence state.
#pragma once

#include <map>

#include "gpu.hpp"
#include "tensai/backend.hpp"

namespace tensai::vulkan {

// Copies of pieces of host memory, in a few large allocations.
class Constants {
 public:
  Constants(Gpu& gpu, const std::map<const void*, size_t>& sizes);

  Address address_of(const void* original) const { return addresses_.at(original); }

 private:
  std::vector<GpuBuffer> blocks_;
  std::map<const void*, Address> addresses_;
};

struct CacheShape {
  size_t heads = 0;
  size_t key_dim = 0;
  size_t value_dim = 0;
  size_t window = 0;
  bool exact = false;  // f32 instead of f16

  static CacheShape of_state(const Node& state);
  size_t page_bytes() const;
};

// One state's pages, in a buffer that grows as they are used.
class GpuPages final : public State {
 public:
  GpuPages(Gpu& gpu, const Node& state, size_t capacity);

  static size_t page_bytes(const Node& state);

  // Makes room for the pages below `count`. New ones hold zeros.
  void reserve(size_t count);
  void copy_page(uint32_t from, uint32_t to) override;

  const GpuBuffer& buffer() const { return buffer_; }
  bool is_recurrent() const { return shape_.heads == 0; }
  const CacheShape& shape() const { return shape_; }

 private:
  Gpu& gpu_;
  CacheShape shape_;
  size_t page_bytes_;
  size_t capacity_;
  GpuBuffer buffer_;
};

}  // namespace tensai::vulkan
