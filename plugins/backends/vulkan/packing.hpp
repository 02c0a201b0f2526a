// The one layout of matrices on the device, which shaders/weights.glsl decodes.
//
// A panel holds kPanelRows rows in five sections. A section has one field for each unit of 32
// weights and each row, the rows' fields side by side, so that neighbouring threads read
// neighbouring memory. The last section has a field for each block instead.
#pragma once

#include <vector>

#include "shaders.hpp"

namespace tensai::vulkan {

// The sizes are of a field, and are 0 or powers of two.
struct PackedFormat {
  uint32_t content;
  uint32_t low_bits;        // of codes or grid indices, or the floats themselves
  uint32_t high_bits = 0;   // the rest of those codes or indices
  uint32_t sign_bits = 0;   // a grid's flips
  uint32_t group_bits = 0;  // the scale and then the min of each group
  uint32_t scale_bits = 0;  // a block's scale and then its min scale
  uint32_t block_units = 1;
  uint32_t unit_groups = 1;
  uint32_t wide_scale = 0;
  float zero = 0;  // a weight is its scales * step * (level - zero), less its mins
  float step = 1;
};

struct Packing {
  PackedFormat format;
  // A codebook's levels, or for every four weights of a grid their levels plain and flipped.
  std::vector<uint32_t> table;
  void (*pack_row)(const PackedFormat& format, const std::byte* stored, size_t width, size_t row,
                   std::byte* panel);

  bool quantized() const { return format.content < kF32Weights; }
  size_t panel_bytes(size_t width) const;
};

// Null for an unknown encoding.
const Packing* find_packing(std::string_view encoding);

}  // namespace tensai::vulkan
