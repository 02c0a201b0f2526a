#pragma once

#include "paged_state.hpp"
#include "vector.hpp"

namespace tensai::cpu {

// A page holds, for each head, its keys as [key_dim][token] and then its values as
// [token][value_stride]. Both of attention's products then run along whole vectors.
struct KvShape {
  size_t heads;
  size_t key_dim;
  size_t value_dim;
  size_t window;
  bool exact;  // f32 instead of f16

  static KvShape of_state(const Node& state) {
    const Shape& shape = state.result.shape;
    return {shape[0], shape[1], shape[2], state.number("window", size_t{0}),
            state.result.encoding == "F32"};
  }

  size_t value_stride() const { return round_up(value_dim, kLanes); }
  size_t head_elements() const { return (key_dim + value_stride()) * kPageTokens; }
  size_t page_bytes() const {
    return heads * head_elements() * (exact ? sizeof(float) : sizeof(Half));
  }
};

class KvPages {
 public:
  KvPages(const KvShape& shape, void* memory) : shape_(shape), memory_(memory) {}

  const KvShape& shape() const { return shape_; }

  template <class Element>
  Element* keys(uint32_t page, size_t head) const {
    return static_cast<Element*>(memory_) + (page * shape_.heads + head) * shape_.head_elements();
  }
  template <class Element>
  Element* values(uint32_t page, size_t head) const {
    return keys<Element>(page, head) + shape_.key_dim * kPageTokens;
  }

  void write(uint32_t page, size_t token, const float* new_keys, const float* new_values) {
    if (shape_.exact) {
      write_as<float>(page, token, new_keys, new_values);
    } else {
      write_as<Half>(page, token, new_keys, new_values);
    }
  }

 private:
  template <class Element>
  [[gnu::flatten]] void write_as(uint32_t page, size_t token, const float* new_keys,
                                 const float* new_values) {
    for (size_t head = 0; head < shape_.heads; ++head) {
      Element* column = keys<Element>(page, head) + token;
      for_each_vector(shape_.key_dim, [&](size_t i, auto lanes) {
        Element rounded[kLanes];
        narrow(load(new_keys + head * shape_.key_dim + i, lanes), rounded);
        for (size_t lane = 0; lane < lanes; ++lane)
          column[(i + lane) * kPageTokens] = rounded[lane];
      });
      Element* line = values<Element>(page, head) + token * shape_.value_stride();
      for_each_vector(shape_.value_dim, [&](size_t i, auto lanes) {
        narrow(load(new_values + head * shape_.value_dim + i, lanes), line + i);
      });
    }
  }

  KvShape shape_;
  void* memory_;
};

class KvCache final : public PagedState {
 public:
  KvCache(const KvShape& shape, size_t capacity)
      : PagedState(shape.page_bytes(), capacity), shape_(shape) {}

  KvPages pages() const { return {shape_, page(0)}; }

 private:
  KvShape shape_;
};

}  // namespace tensai::cpu
