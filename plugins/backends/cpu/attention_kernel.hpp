// Attention of a few queries over one split of the keys. Splits lie at fixed positions and are
// merged in order, so a query's result is the same in any batch and on any number of threads.
#pragma once

#include "kv_cache.hpp"

namespace tensai::cpu {

inline constexpr size_t kSplitTokens = 256;
inline constexpr size_t kQueryTileRows = 6;

// The positions that a query sees.
struct Reach {
  size_t begin;
  size_t end;
};

// A query's softmax so far, as `value_stride` weighted sums followed by this.
struct SoftmaxTotals {
  float largest;  // score, in powers of two
  float weight;   // 0 until a key has been seen
};

inline size_t partial_floats(const KvShape& shape) { return shape.value_stride() + kLanes; }

inline size_t query_words(const KvShape& shape) { return round_up(shape.key_dim, kLanes); }

// Puts a query into the form of the keys, and returns its scale.
float prepare_query(const KvShape& shape, const float* query, uint32_t* words);

struct QueryTile {
  const KvPages* cache;
  const uint32_t* pages;
  size_t head;
  size_t rows;
  const uint32_t* queries;  // [rows][query_words]
  const float* scales;      // that make each query's scores powers of two
  const Reach* reaches;     // ascending
  bool from_memory;         // no tile has read this split lately
};

// Writes one partial result a row. `scores` is scratch for kQueryTileRows * kSplitTokens floats.
void attend_split(const QueryTile& tile, size_t split, float* scores, float* partials);

void clear_partial(const KvShape& shape, float* partial);
void merge_partial(const KvShape& shape, const float* next, float* total);
// `sink` is a further score, or minus infinity.
void finish_partial(const KvShape& shape, const float* total, float sink, float* out);

}  // namespace tensai::cpu
