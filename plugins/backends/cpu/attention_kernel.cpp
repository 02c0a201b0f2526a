#include "attention_kernel.hpp"

#include <cmath>

#include "math.hpp"
#include "read_ahead.hpp"
#include "small_product.hpp"

namespace tensai::cpu {
namespace {

constexpr size_t kTileVectors = kRegisters / 8;

template <class Float>
auto& totals_of(const KvShape& shape, Float* partial) {
  using Totals = std::conditional_t<std::is_const_v<Float>, const SoftmaxTotals, SoftmaxTotals>;
  return *reinterpret_cast<Totals*>(partial + shape.value_stride());
}

// sums[rows][columns] (+)= left[rows][depth] * right[depth][columns]
template <class Element>
struct Product {
  const float* left;
  size_t left_stride;
  const Element* right;
  size_t right_stride;
  size_t depth;
  float* sums;
  size_t sums_stride;
  bool accumulate;
  const std::byte* ahead;  // as many bytes as are read here will be needed from there

  template <size_t Rows, size_t Vectors>
  [[gnu::flatten, gnu::noinline]] void tile(size_t column) {
    SmallProduct<Rows, Vectors> product;
    accumulate ? product.load_from(sums + column, sums_stride) : product.clear();
    constexpr size_t kBytes = Vectors * kLanes * sizeof(Element);
    ReadAhead reader{ahead, kBytes / lines_in(kBytes)};
    const Element* line = right + column;
    for (const float* factor = left; factor != left + depth; ++factor, line += right_stride) {
      reader.advance<lines_in(kBytes)>();
      product.add(factor, left_stride, line);
    }
    ahead = reader.next;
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

// Turns scores into weights over the whole of `span`, zero outside `seen`. Each position keeps its
// lane, so the sum does not depend on how wide the span is.
[[gnu::flatten]] SoftmaxTotals weigh(float* scores, Reach span, Reach seen) {
  const size_t first = span.begin / kLanes * kLanes;
  const auto hide = [&](size_t i) {
    const I32 position = lane_numbers() + static_cast<int>(i);
    const auto inside =
        position >= static_cast<int>(seen.begin) && position < static_cast<int>(seen.end);
    store(inside ? load(scores + i) : splat(-INFINITY), scores + i);
  };
  for (size_t i = first; i < seen.begin; i += kLanes) hide(i);
  for (size_t i = seen.end / kLanes * kLanes; i < span.end; i += kLanes) hide(i);

  F32 top = splat(-0x1p127F);
  for (size_t i = first; i < span.end; i += kLanes) top = max(top, load(scores + i));
  const float largest = max_of(top);
  F32 sum{};
  for (size_t i = first; i < span.end; i += kLanes) {
    const F32 weights = exp2(load(scores + i) - largest);
    store(weights, scores + i);
    sum += weights;
  }
  return {largest, sum_of(sum)};
}

template <class Element>
void attend(const QueryTile& tile, size_t split, float* scores, float* partials) {
  const KvPages& cache = *tile.cache;
  const KvShape& shape = cache.shape();
  const size_t base = split * kSplitTokens;
  const auto within = [&](size_t position) {
    return std::clamp(position, base, base + kSplitTokens) - base;
  };
  const Reach span{within(tile.reaches[0].begin), within(tile.reaches[tile.rows - 1].end)};
  const uint32_t* pages = tile.pages + base / kPageTokens;
  const size_t first_page = span.begin / kPageTokens;
  const size_t end_page = span.begin < span.end ? divide_up(span.end, kPageTokens) : first_page;
  const auto part_of = [&](size_t page) {
    const size_t start = page * kPageTokens;
    return Reach{std::max(span.begin, start) - start, std::min(span.end - start, kPageTokens)};
  };
  const auto keys = [&](size_t page) { return cache.keys<Element>(pages[page], tile.head); };
  const auto values = [&](size_t page) { return cache.values<Element>(pages[page], tile.head); };
  const auto bytes = [](const Element* start) { return reinterpret_cast<const std::byte*>(start); };

  for (size_t page = first_page; page < end_page; ++page) {
    const Element* next = page + 1 < end_page ? keys(page + 1) : values(first_page);
    Product<Element> product{
        tile.queries, shape.key_dim, keys(page),
        kPageTokens,  shape.key_dim, scores + page * kPageTokens,
        kSplitTokens, false,         bytes(tile.from_memory ? next : keys(page))};
    product.run(tile.rows, part_of(page).begin / kLanes * kLanes, part_of(page).end);
  }
  for (size_t row = 0; row < tile.rows; ++row) {
    const Reach seen{within(tile.reaches[row].begin), within(tile.reaches[row].end)};
    totals_of(shape, partials + row * partial_floats(shape)) =
        weigh(scores + row * kSplitTokens, span, seen);
  }
  const bool continues = base + kSplitTokens < tile.reaches[tile.rows - 1].end;
  for (size_t page = first_page; page < end_page; ++page) {
    const Reach part = part_of(page);
    const Element* next = page + 1 < end_page ? values(page + 1)
                          : continues         ? keys(page + 1)
                                              : values(page);
    Product<Element> product{scores + page * kPageTokens + part.begin,
                             kSplitTokens,
                             values(page) + part.begin * shape.value_stride(),
                             shape.value_stride(),
                             part.end - part.begin,
                             partials,
                             partial_floats(shape),
                             page != first_page,
                             bytes(tile.from_memory ? next : values(page))};
    product.run(tile.rows, 0, shape.value_dim);
  }
}

}  // namespace

void attend_split(const QueryTile& tile, size_t split, float* scores, float* partials) {
  (tile.cache->shape().exact ? attend<float> : attend<Half>)(tile, split, scores, partials);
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
