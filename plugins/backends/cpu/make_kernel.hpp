// Drives a format's tiles over a panel. A format has:
//   Packed, Unpacked, Paired   slabs as they are kept, and two forms for many tiles to read
//   Record, kName, kInputs, kTileRows, kWorthUnpacking
//   kRuns                      how often a tile calls read_ahead for each slab
//   pack, prepare, tile
#pragma once

#include "kernel.hpp"
#include "read_ahead.hpp"

namespace tensai::cpu {

inline constexpr size_t kChunkBytes = size_t{kRegisters}
                                      << 10;  // CPUs with AVX-512 have more L1 cache
// Tuned on Zen 5, which has fused dots, and on Zen 3, where the longer distance slows decode.
inline constexpr size_t kReadAheadBytes = kFusedDots ? 4096 : 1024;
inline constexpr size_t kTilesWorthUnpacking = 10;
template <class Format>
inline constexpr size_t kFewestTilesToUnpack = kTilesWorthUnpacking;

template <class Format>
void pack(const std::byte* rows, size_t row_count, size_t width, std::byte* panel) {
  Format::pack(rows, row_count, width, reinterpret_cast<typename Format::Packed*>(panel));
}

template <class Format>
void prepare(const float* values, size_t width, size_t row, const RecordOrder& order,
             std::byte* records) {
  const size_t first_row = row - row % Format::kTileRows;
  const size_t stride = order.rows_from(first_row);
  for (size_t first = 0; first < order.slabs; first += order.chunk_slabs) {
    auto* record = reinterpret_cast<typename Format::Record*>(records) +
                   order.tile_start(first, first_row) + (row - first_row);
    const size_t offset = first * Format::kInputs;
    Format::prepare(values + offset, std::min(order.chunk_slabs * Format::kInputs, width - offset),
                    record, stride);
  }
}

// Unpacked slabs fill the L1 cache, and enough tiles read them that each has little to ask for.
template <class Format, class Slab>
inline constexpr bool kIsPacked = std::is_same_v<Slab, typename Format::Packed>;
template <class Format, class Slab>
inline constexpr size_t kRequestsPerRun =
    lines_in(divide_up(sizeof(typename Format::Packed) / Format::kRuns,
                       kIsPacked<Format, Slab> ? 1 : kTilesWorthUnpacking));

template <class Format, class Slab>
void read_ahead(ReadAhead& ahead) {
  ahead.advance<kRequestsPerRun<Format, Slab>, kIsPacked<Format, Slab> ? 1 : 2>();
}

// One chunk of a panel times all rows. Each tile asks for its share of the next chunk.
template <class Format, class Slab>
void multiply_chunk(const PanelMatmul& product, size_t first_slab, size_t tiles) {
  using Packed = typename Format::Packed;
  constexpr size_t kTileRows = Format::kTileRows;
  const RecordOrder& order = product.order;
  const size_t count = order.slabs_from(first_slab);
  const TileSink* sink = first_slab + count == order.slabs ? product.sink : nullptr;

  const Packed* packed = reinterpret_cast<const Packed*>(product.panel) + first_slab;
  const Slab* slabs = nullptr;
  if constexpr (kIsPacked<Format, Slab>) {
    slabs = packed;
  } else {
    auto* unpacked = reinterpret_cast<Slab*>(product.scratch);
    for (size_t slab = 0; slab < count; ++slab) unpacked[slab].unpack(packed[slab]);
    slabs = unpacked;
  }

  const size_t share = count * sizeof(Packed) / tiles;
  ReadAhead ahead{reinterpret_cast<const std::byte*>(packed + count) - share + kReadAheadBytes,
                  divide_up(sizeof(Packed), Format::kRuns * kRequestsPerRun<Format, Slab> * tiles)};
  for (size_t row = product.first_row; row < product.end_row; row += kTileRows) {
    const size_t rows = order.rows_from(row);
    const auto* records = reinterpret_cast<const typename Format::Record*>(product.records) +
                          order.tile_start(first_slab, row);
    Sums* sums = product.sums + (row - product.first_row);
    if (sink != nullptr) sink->approach(row, rows);
    with_constant<kTileRows>(rows, [&](auto known) {
      if (first_slab == 0) repeat<known>([&](size_t each) { sums[each] = {}; });
      if constexpr (known == kTileRows) {
        Format::template tile<known>(slabs, count, records, sums, ahead);
      } else {
        Format::template tile<known>(packed, count, records, sums, ahead);
      }
    });
    if (sink != nullptr) sink->finish(row, rows, sums);
    ahead.next += share;
  }
}

template <class Format>
void multiply(const PanelMatmul& product) {
  const size_t tiles = divide_up(product.end_row - product.first_row, Format::kTileRows);
  auto* chunk = multiply_chunk<Format, typename Format::Packed>;
  if constexpr (Format::kWorthUnpacking) {
    if (tiles >= kFewestTilesToUnpack<Format>) {
      chunk = pairing_pays() ? multiply_chunk<Format, typename Format::Paired>
                             : multiply_chunk<Format, typename Format::Unpacked>;
    }
  }
  for (size_t slab = 0; slab < product.order.slabs; slab += product.order.chunk_slabs)
    chunk(product, slab, tiles);
}

template <class Format>
constexpr Kernel make_kernel(const char* layout = "panels/1") {
  using Packed = typename Format::Packed;
  return {.encoding = Format::kName,
          .layout = layout,
          .slab_inputs = Format::kInputs,
          .slab_bytes = sizeof(Packed),
          .record_bytes = sizeof(typename Format::Record),
          .tile_rows = Format::kTileRows,
          .most_chunk_slabs = kChunkBytes / sizeof(typename Format::Paired),
          .scratch_bytes = kChunkBytes,
          .pack = pack<Format>,
          .prepare = prepare<Format>,
          .multiply = multiply<Format>};
}

}  // namespace tensai::cpu
