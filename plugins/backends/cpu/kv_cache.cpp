#include "kv_cache.hpp"

#include <cmath>

namespace tensai::cpu {
namespace {

float inverse_of(float scale) { return scale > 0x1p-126F ? 1 / scale : 0; }

// A product is at most that of the two lengths, so each is scaled to a length within int16.
float scale_by_length(const float* values, size_t count) {
  F32 squares{};
  for_each_vector(count, [&](size_t i, auto lanes) {
    const F32 part = load(values + i, lanes);
    squares = fma(part, part, squares);
  });
  return std::sqrt(sum_of(squares)) * (1.0F / 32760);
}

// Compared as integers, a NaN is the largest.
float scale_by_largest(const float* values, size_t count) {
  I32 top{};
  for_each_vector(count, [&](size_t i, auto lanes) {
    top = max(top, I32(load(values + i, lanes)) & INT32_MAX);
  });
  return std::bit_cast<float>(max_of(top)) * (1 / kLargestValue);
}

// Calls put(first, count, int16s) for each vector.
template <class Put>
void round_each(const float* values, size_t count, float scale, Put put) {
  const float inverse = inverse_of(scale);
  for_each_vector(count, [&](size_t i, auto lanes) {
    put(i, lanes, to_shorts(nearest_integers(load(values + i, lanes) * inverse)));
  });
}

}  // namespace

[[gnu::flatten]] float round_to_words(const float* values, size_t count, uint32_t* words) {
  const float scale = scale_by_length(values, count);
  round_each(values, count, scale, [&](size_t first, size_t, Shorts shorts) {
    std::memcpy(words + first / 2, &shorts, sizeof shorts);
  });
  return scale;
}

[[gnu::flatten]] void KvPages::write(uint32_t page, size_t token, const float* new_keys,
                                     const float* new_values) const {
  for (size_t head = 0; head < shape_.heads; ++head) {
    const float* key = new_keys + head * shape_.key_dim;
    const float* value = new_values + head * shape_.value_dim;
    uint32_t* column = keys(page, head) + token;
    if (shape_.exact) {
      for (size_t i = 0; i < shape_.key_dim; ++i)
        column[i * kPageTokens] = std::bit_cast<uint32_t>(key[i]);
      std::memcpy(values(page, head) + token * shape_.value_stride(), value,
                  shape_.value_dim * sizeof(float));
      continue;
    }
    const float key_scale = key_scales(page, head)[token] = scale_by_length(key, shape_.key_dim);
    round_each(key, shape_.key_dim, key_scale, [&](size_t first, auto lanes, Shorts shorts) {
      const auto words = std::bit_cast<std::array<uint32_t, kLanes / 2>>(shorts);
      for (size_t word = 0; 2 * word < lanes; ++word)
        column[(first / 2 + word) * kPageTokens] = words[word];
    });
    // The other half of these words is the next or the last token's, which another thread may
    // write.
    auto* halves =
        reinterpret_cast<int16_t*>(values(page, head) + token / 2 * shape_.value_stride()) +
        token % 2;
    const float value_scale = value_scales(page, head)[token] =
        scale_by_largest(value, shape_.value_dim);
    round_each(value, shape_.value_dim, value_scale, [&](size_t first, auto, Shorts shorts) {
      store_alternate(shorts, halves + 2 * first);
    });
  }
}

}  // namespace tensai::cpu
