// The matrix product, for any weight encoding.
//
// A matrix is packed in panels of kPanelWidth outputs, and a panel in slabs along the inputs. Rows
// of activations are prepared into records, one for each slab. A tile is a panel times a few rows,
// with its sums in registers. Every tile adds its slabs in the same order, so a row's result does
// not depend on the rows beside it.
//
//                 inputs ->
//               +--------+--------+--------+
//    outputs    | slab 0 | slab 1 | slab 2 |  panel 0: kPanelWidth outputs
//       |       +--------+--------+--------+
//       v       | slab 3 | slab 4 | slab 5 |  panel 1
//               +--------+--------+--------+
//
// Slabs lie in memory in that order. For a quantized type, a slab is as wide as one block.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include "tensai/node.hpp"
#include "vector.hpp"

namespace tensai::cpu {

inline constexpr size_t kPanelVectors = 2;
inline constexpr size_t kPanelWidth = kPanelVectors * kLanes;

// One row's results for one panel.
using Sums = std::array<F32, kPanelVectors>;

// Where records lie. They are ordered as tiles read them: by chunk of slabs, tile, slab and row.
struct RecordOrder {
  size_t rows;
  size_t tile_rows;
  size_t slabs;
  size_t chunk_slabs;  // few enough that a panel's share stays in the L1 cache

  size_t slabs_from(size_t first_slab) const { return std::min(chunk_slabs, slabs - first_slab); }
  size_t rows_from(size_t first_row) const { return std::min(tile_rows, rows - first_row); }
  size_t tile_start(size_t first_slab, size_t first_row) const {
    return first_slab * rows + first_row * slabs_from(first_slab);
  }
};

// Takes a tile's sums when they are complete.
class TileSink {
 public:
  // Called just before the tile's last chunk, to start fetching what `finish` will touch.
  virtual void approach(size_t first_row, size_t rows) const = 0;
  virtual void finish(size_t first_row, size_t rows, const Sums* sums) const = 0;

 protected:
  ~TileSink() = default;
};

struct PanelMatmul {
  const std::byte* panel;
  const std::byte* records;
  RecordOrder order;
  size_t first_row;  // at the start of a tile
  size_t end_row;
  Sums* sums;            // one for each row from first_row on
  std::byte* scratch;    // Kernel::scratch_bytes
  const TileSink* sink;  // may be null
};

struct Kernel {
  std::string_view encoding;
  const char* layout;
  size_t slab_inputs;
  size_t slab_bytes;
  size_t record_bytes;
  size_t tile_rows;
  size_t most_chunk_slabs;
  size_t scratch_bytes;

  // Up to kPanelWidth stored rows, into zeroed memory.
  void (*pack)(const std::byte* rows, size_t row_count, size_t width, std::byte* panel);
  void (*prepare)(const float* values, size_t width, size_t row, const RecordOrder& order,
                  std::byte* records);
  void (*multiply)(const PanelMatmul& product);

  size_t panel_bytes(size_t width) const { return divide_up(width, slab_inputs) * slab_bytes; }
  size_t row_bytes(size_t width) const { return divide_up(width, slab_inputs) * record_bytes; }
  RecordOrder order(size_t rows, size_t width) const {
    const size_t slabs = divide_up(width, slab_inputs);
    return {rows, tile_rows, slabs, divide_up(slabs, divide_up(slabs, most_chunk_slabs))};
  }
};

// Each list is a file of its own, because they take long to compile.
std::span<const Kernel> float_kernels();
std::span<const Kernel> small_block_kernels();
std::span<const Kernel> large_block_kernels();
std::span<const Kernel> precise_kernels();
std::span<const Kernel> grid_kernels();
std::span<const Kernel> ternary_kernels();

// Null for an encoding that has none.
const Kernel* find_kernel(std::string_view encoding);
// One for the same packed weights that spends more time on rounding its inputs well, if there is
// one.
const Kernel* find_precise_kernel(std::string_view encoding);

}  // namespace tensai::cpu
