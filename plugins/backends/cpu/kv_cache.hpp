// Keys and values in 32-bit words: one f32, or two int16 whose products take one instruction.
//
// The int16 have a scale for each token and head. That is as small and as precise as f16, and
// attention runs at twice the speed.
#pragma once

#include "paged_state.hpp"
#include "vector.hpp"

namespace tensai::cpu {

// A page holds, for each head, keys as [word of a key][token], values as [word of tokens][value],
// and each token's scales. Both of attention's products then run along whole vectors.
//
//   head 0: [keys][values][scales]   head 1: [keys][values][scales]   ...
//
// A head takes head_words(), with its values at values_at() and its scales at scales_at().
struct KvShape {
  size_t heads;
  size_t key_dim;
  size_t value_dim;
  size_t window;
  bool exact;  // f32

  static KvShape of_state(const Node& state) {
    const Shape& shape = state.result.shape;
    return {shape[0], shape[1], shape[2], state.number("window", size_t{0}),
            state.result.encoding == "F32"};
  }

  size_t words(size_t count) const { return exact ? count : divide_up(count, 2); }
  size_t key_words() const { return words(key_dim); }
  size_t value_stride() const { return round_up(value_dim, kLanes); }
  size_t values_at() const { return key_words() * kPageTokens; }
  size_t scales_at() const { return values_at() + words(kPageTokens) * value_stride(); }
  size_t head_words() const { return scales_at() + (exact ? 0 : 2 * kPageTokens); }
  size_t page_bytes() const { return heads * head_words() * sizeof(uint32_t); }
};

// A value's largest int16. The rest of the range is left to its weights.
inline constexpr float kLargestValue = 8191;

// Rounds a key or a query so that no product of two can overflow, and returns its scale. Writes
// whole vectors.
float round_to_words(const float* values, size_t count, uint32_t* words);

class KvPages {
 public:
  KvPages(const KvShape& shape, void* memory)
      : shape_(shape), memory_(static_cast<uint32_t*>(memory)) {}

  const KvShape& shape() const { return shape_; }

  uint32_t* keys(uint32_t page, size_t head) const {
    return memory_ + (page * shape_.heads + head) * shape_.head_words();
  }
  uint32_t* values(uint32_t page, size_t head) const {
    return keys(page, head) + shape_.values_at();
  }
  float* key_scales(uint32_t page, size_t head) const {
    return reinterpret_cast<float*>(keys(page, head) + shape_.scales_at());
  }
  float* value_scales(uint32_t page, size_t head) const {
    return key_scales(page, head) + kPageTokens;
  }

  void write(uint32_t page, size_t token, const float* new_keys, const float* new_values) const;

 private:
  KvShape shape_;
  uint32_t* memory_;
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
