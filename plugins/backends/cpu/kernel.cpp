#include "kernel.hpp"

#include "block_format.hpp"
#include "float_format.hpp"

namespace tensai::cpu {
namespace {

constexpr size_t kChunkBytes = size_t{kRegisters} << 10;  // CPUs with AVX-512 have more L1 cache
constexpr size_t kReadAheadBytes = 4096;
constexpr size_t kTilesWorthUnpacking = 4;

template <class Format>
void prepare(const float* values, size_t width, size_t row, const RecordOrder& order,
             std::byte* records) {
  const size_t first_row = row - row % Format::kTileRows;
  const size_t stride = order.rows_from(first_row);
  for (size_t first = 0; first < order.slabs; first += order.chunk_slabs) {
    auto* record = reinterpret_cast<typename Format::Record*>(records) +
                   order.tile_start(first, first_row) + (row - first_row);
    for (size_t slab = first; slab < first + order.slabs_from(first); ++slab, record += stride) {
      const size_t offset = slab * Format::kInputs;
      Format::prepare(values + offset, std::min(Format::kInputs, width - offset), *record);
    }
  }
}

// One chunk of a panel times all rows. Each tile asks for its share of the next chunk.
template <class Format>
void multiply_chunk(const PanelProduct& product, size_t first_slab) {
  using Packed = typename Format::Packed;
  constexpr size_t kTileRows = Format::kTileRows;
  const RecordOrder& order = product.order;
  const size_t count = order.slabs_from(first_slab);
  const size_t tiles = divide_up(product.end_row - product.first_row, kTileRows);
  const TileSink* sink = first_slab + count == order.slabs ? product.sink : nullptr;

  const Packed* packed = reinterpret_cast<const Packed*>(product.panel) + first_slab;
  auto* unpacked = reinterpret_cast<typename Format::Unpacked*>(product.scratch);
  const bool unpack =
      tiles >= kTilesWorthUnpacking && !std::is_same_v<Packed, typename Format::Unpacked>;
  for (size_t slab = 0; unpack && slab < count; ++slab) unpacked[slab].unpack(packed[slab]);

  const size_t share = count * sizeof(Packed) / tiles;
  ReadAhead ahead{reinterpret_cast<const std::byte*>(packed + count) - share + kReadAheadBytes,
                  divide_up(kCacheLine, tiles)};
  for (size_t row = product.first_row; row < product.end_row;
       row += kTileRows, ahead.next += share) {
    const size_t rows = order.rows_from(row);
    const auto* records = reinterpret_cast<const typename Format::Record*>(product.records) +
                          order.tile_start(first_slab, row);
    Sums* sums = product.sums + (row - product.first_row);
    if (sink != nullptr) sink->approach(row, rows);
    if (unpack) prefetch(ahead.next, share);
    with_constant<kTileRows>(rows, [&](auto known) {
      if (first_slab == 0) repeat<known>([&](size_t each) { sums[each] = {}; });
      if (unpack && known == kTileRows) {
        Format::template tile<kTileRows>(unpacked, count, records, sums, ahead);
      } else {
        Format::template tile<known>(packed, count, records, sums, ahead);
      }
    });
    if (sink != nullptr) sink->finish(row, rows, sums);
  }
}

template <class Format>
constexpr Kernel make_kernel() {
  using Packed = typename Format::Packed;
  return {.encoding = Format::kName,
          .slab_inputs = Format::kInputs,
          .slab_bytes = sizeof(Packed),
          .record_bytes = sizeof(typename Format::Record),
          .tile_rows = Format::kTileRows,
          .most_chunk_slabs = kChunkBytes / sizeof(typename Format::Unpacked),
          .scratch_bytes = kChunkBytes,
          .pack =
              [](const std::byte* rows, size_t row_count, size_t width, std::byte* panel) {
                Format::pack(rows, row_count, width, reinterpret_cast<Packed*>(panel));
              },
          .prepare = prepare<Format>,
          .multiply =
              [](const PanelProduct& product) {
                for (size_t slab = 0; slab < product.order.slabs;
                     slab += product.order.chunk_slabs) {
                  multiply_chunk<Format>(product, slab);
                }
              }};
}

constexpr std::string_view kF32 = "F32";
constexpr std::string_view kF16 = "F16";
constexpr std::string_view kBF16 = "BF16";

constexpr auto kKernels = std::apply(
    []<class... Stored>(Stored...) {
      return std::array{
          make_kernel<FloatFormat<float, kF32>>(), make_kernel<FloatFormat<Half, kF16>>(),
          make_kernel<FloatFormat<BrainFloat, kBF16>>(), make_kernel<BlockFormat<Stored>>()...};
    },
    encodings::Quantized{});

}  // namespace

const Kernel* find_kernel(std::string_view encoding) {
  const auto* found = std::ranges::find(kKernels, encoding, &Kernel::encoding);
  return found == kKernels.end() ? nullptr : found;
}

}  // namespace tensai::cpu
