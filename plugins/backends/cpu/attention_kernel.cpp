#include "attention_kernel.hpp"

#include <cmath>

#include "math.hpp"
#include "read_ahead.hpp"
#include "small_matmul.hpp"

namespace tensai::cpu {
namespace {

constexpr size_t kTileVectors = kRegisters / 8;

template <class Float>
auto& totals_of(const KvShape& shape, Float* partial) {
  using Totals = std::conditional_t<std::is_const_v<Float>, const SoftmaxTotals, SoftmaxTotals>;
  return *reinterpret_cast<Totals*>(partial + shape.value_stride());
}

// sums[rows][columns] (+)= left[rows][depth] * right[depth][columns]
template <class Sum>
struct Product {
  const uint32_t* left;
  size_t left_stride;
  const uint32_t* right;
  size_t right_stride;
  size_t depth;
  float* sums;
  size_t sums_stride;
  bool accumulate;
  const uint32_t* ahead;  // as many words as are read here will be needed from there

  template <size_t Rows, size_t Vectors>
  [[gnu::flatten, gnu::noinline]] void tile(size_t column) {
    SmallMatmul<Sum, Rows, Vectors> product;
    accumulate ? product.load_from(sums + column, sums_stride) : product.clear();
    constexpr size_t kBytes = Vectors * sizeof(Sum);
    ReadAhead reader{reinterpret_cast<const std::byte*>(ahead), kBytes / lines_in(kBytes)};
    const uint32_t* line = right + column;
    for (const uint32_t* factor = left; factor != left + depth; ++factor, line += right_stride) {
      reader.advance<lines_in(kBytes)>();
      product.add(factor, left_stride, line);
    }
    ahead += depth * Vectors * kLanes;
    product.store_to(sums + column, sums_stride);
  }

  void run(size_t rows, size_t first_column, size_t end_column) {
    for (size_t column = first_column; column < end_column; column += kTileVectors * kLanes) {
      const size_t vectors = std::min(kTileVectors, divide_up(end_column - column, kLanes));
      with_constant<kQueryTileRows>(rows, [&](auto known_rows) {
        with_constant<kTileVectors>(vectors, [&](auto known) { tile<known_rows, known>(column); });
      });
    }
  }
};

// A tile of queries on one split. Positions count from the split's start. Each keeps its lane and
// hidden ones add exactly zero, so no sum depends on how far the tile's other queries see.
template <class Sum>
class SplitAttention {
 public:
  SplitAttention(const QueryTile& tile, size_t split, float* scores, float* partials)
      : tile_(tile),
        shape_(tile.cache->shape()),
        base_(split * kSplitTokens),
        span_{seen(0).begin / kLanes * kLanes, seen(tile.rows - 1).end},
        pages_(tile.pages + base_ / kPageTokens),
        first_page_(span_.begin / kPageTokens),
        end_page_(divide_up(span_.end, kPageTokens)),
        scores_(scores),
        partials_(partials) {}

  void run() {
    if (seen(0).begin >= span_.end) {
      for (size_t row = 0; row < tile_.rows; ++row) clear_partial(shape_, partial(row));
      return;
    }
    multiply_keys();
    // Pass by pass, so that one row's reduction overlaps the next row's work.
    float steps[kQueryTileRows];
    for (size_t row = 0; row < tile_.rows; ++row) find_largest(row);
    for (size_t row = 0; row < tile_.rows; ++row) steps[row] = weigh(row);
    for (size_t row = 0; kRounded && row < tile_.rows; ++row) round_weights(row, steps[row]);
    multiply_values();
    for (size_t row = 0; kRounded && row < tile_.rows; ++row) {
      for (float* sums = partial(row); sums < partial(row) + shape_.value_dim; sums += kLanes) {
        store(to_floats(I32(load(sums))) * steps[row], sums);
      }
    }
  }

 private:
  static constexpr bool kRounded = std::is_same_v<Sum, I32>;

  Reach seen(size_t row) const {
    const auto within = [&](size_t position) {
      return std::clamp(position, base_, base_ + kSplitTokens) - base_;
    };
    return {within(tile_.reaches[row].begin), within(tile_.reaches[row].end)};
  }
  Reach part_of(size_t page) const {
    const size_t start = page * kPageTokens;
    return {std::max(span_.begin, start) - start, std::min(span_.end - start, kPageTokens)};
  }
  const uint32_t* keys(size_t page) const { return tile_.cache->keys(pages_[page], tile_.head); }
  const uint32_t* values(size_t page) const { return keys(page) + shape_.values_at(); }
  float* partial(size_t row) const { return partials_ + row * partial_floats(shape_); }

  void multiply_keys() {
    for (size_t page = first_page_; page < end_page_; ++page) {
      if constexpr (kRounded) {
        scales_[page] = tile_.cache->key_scales(pages_[page], tile_.head);
        prefetch(scales_[page], 2 * kPageTokens * sizeof(float));
      }
      const uint32_t* next = page + 1 < end_page_ ? keys(page + 1) : values(first_page_);
      Product<Sum> product{.left = tile_.queries,
                           .left_stride = query_words(shape_),
                           .right = keys(page),
                           .right_stride = kPageTokens,
                           .depth = shape_.key_words(),
                           .sums = scores_ + page * kPageTokens,
                           .sums_stride = kSplitTokens,
                           .ahead = tile_.from_memory ? next : keys(page)};
      product.run(tile_.rows, part_of(page).begin, part_of(page).end);
    }
  }

  [[gnu::flatten]] void find_largest(size_t row) {
    float* scores = scores_ + row * kSplitTokens;
    const Reach own = seen(row);
    const float scale = tile_.scales[row];
    F32 top = splat(-0x1p127F);
    for (size_t i = span_.begin, end = span_.end; i < end; i += kLanes) {
      F32 score = load(scores + i);
      if constexpr (kRounded)
        score = to_floats(I32(score)) * load(scales_[i / kPageTokens] + i % kPageTokens);
      score *= scale;
      if (i < own.begin || i + kLanes > own.end) {
        const I32 position = lane_numbers() + static_cast<int>(i);
        score = position >= static_cast<int>(own.begin) && position < static_cast<int>(own.end)
                    ? score
                    : splat(-INFINITY);
      }
      store(score, scores + i);
      top = max(top, score);
    }
    totals_of(shape_, partial(row)).largest = max_of(top);
  }

  // Turns scores into weights, the values' scales included. Returns the step to round them to.
  [[gnu::flatten]] float weigh(size_t row) {
    float* scores = scores_ + row * kSplitTokens;
    SoftmaxTotals& totals = totals_of(shape_, partial(row));
    const float largest = totals.largest;
    F32 sum{};
    F32 scaled_sum{};
    F32 top{};
    for (size_t i = span_.begin, end = span_.end; i < end; i += kLanes) {
      F32 weights = exp2(load(scores + i) - largest);
      sum += weights;
      if constexpr (kRounded) {
        // A hidden position's scale may be anything.
        weights = weights > 0
                      ? weights * load(scales_[i / kPageTokens] + kPageTokens + i % kPageTokens)
                      : F32{};
        scaled_sum += weights;
        top = max(top, weights);
      }
      store(weights, scores + i);
    }
    totals.weight = sum_of(sum);
    // Each weight must fit in int16, and their sum times the largest value in int32.
    constexpr float kLargestSum = 0x1p31F / kLargestValue - kSplitTokens;
    return std::max(sum_of(scaled_sum) * (1 / kLargestSum), max_of(top) * (1.0F / 32767));
  }

  [[gnu::flatten]] void round_weights(size_t row, float step) {
    float* scores = scores_ + row * kSplitTokens;
    const float inverse = step > 0x1p-126F ? 1 / step : 0;
    for (size_t i = span_.begin, end = span_.end; i < end; i += kLanes) {
      const Shorts shorts = to_shorts(nearest_integers(load(scores + i) * inverse));
      std::memcpy(scores + i / 2, &shorts, sizeof shorts);
    }
  }

  void multiply_values() {
    const bool continues = base_ + kSplitTokens < tile_.reaches[tile_.rows - 1].end;
    for (size_t page = first_page_; page < end_page_; ++page) {
      const Reach part = part_of(page);
      const size_t first = shape_.words(part.begin);
      const uint32_t* next = page + 1 < end_page_ ? values(page + 1)
                             : continues          ? keys(page + 1)
                                                  : values(page);
      Product<Sum> product{.left = reinterpret_cast<const uint32_t*>(scores_) +
                                   shape_.words(page * kPageTokens) + first,
                           .left_stride = kSplitTokens,
                           .right = values(page) + first * shape_.value_stride(),
                           .right_stride = shape_.value_stride(),
                           .depth = shape_.words(part.end) - first,
                           .sums = partials_,
                           .sums_stride = partial_floats(shape_),
                           .accumulate = page != first_page_,
                           .ahead = tile_.from_memory ? next : values(page)};
      product.run(tile_.rows, 0, shape_.value_dim);
    }
  }

  const QueryTile& tile_;
  const KvShape& shape_;
  size_t base_;
  Reach span_;
  const uint32_t* pages_;
  size_t first_page_;
  size_t end_page_;
  float* scores_;
  float* partials_;
  const float* scales_[kSplitTokens / kPageTokens] = {};
};

}  // namespace

float prepare_query(const KvShape& shape, const float* query, uint32_t* words) {
  if (!shape.exact) return round_to_words(query, shape.key_dim, words);
  std::memcpy(words, query, shape.key_dim * sizeof(float));
  return 1;
}

void attend_split(const QueryTile& tile, size_t split, float* scores, float* partials) {
  if (tile.cache->shape().exact) {
    SplitAttention<F32>(tile, split, scores, partials).run();
  } else {
    SplitAttention<I32>(tile, split, scores, partials).run();
  }
}

void clear_partial(const KvShape& shape, float* partial) { totals_of(shape, partial) = {}; }

void merge_partial(const KvShape& shape, const float* next, float* total) {
  const SoftmaxTotals added = totals_of(shape, next);
  SoftmaxTotals& totals = totals_of(shape, total);
  if (added.weight == 0) return;
  if (totals.weight == 0) {
    std::copy_n(next, partial_floats(shape), total);
    return;
  }
  const float largest = std::max(totals.largest, added.largest);
  const F32 old_share = exp2(splat(totals.largest - largest));
  const F32 new_share = exp2(splat(added.largest - largest));
  for (size_t i = 0; i < shape.value_dim; i += kLanes) {
    store(fma(load(next + i), new_share, load(total + i) * old_share), total + i);
  }
  totals = {largest, totals.weight * old_share[0] + added.weight * new_share[0]};
}

void finish_partial(const KvShape& shape, const float* total, float sink, float* out) {
  const SoftmaxTotals totals = totals_of(shape, total);
  const float scale = 1 / (totals.weight + exp2(splat(sink - totals.largest))[0]);
  for_each_vector(shape.value_dim,
                  [&](size_t i, auto lanes) { store(load(total + i) * scale, out + i, lanes); });
}

}  // namespace tensai::cpu
