// Finds the grids with the least weighted squared error.
#pragma once

#include "host/core/quantization/grids.hpp"

namespace tensai::quantization {

// Weighted sums over each group, of its values x and their levels q on some grid. They give the
// error of any grid for those levels.
struct Sums {
  Lanes w{};
  Lanes x{};
  Lanes q{};
  Lanes qq{};
  Lanes qx{};
};

// A tile turned on its side: entry i holds value i of each group.
struct Columns {
  std::array<Lanes, 32> values;
  std::array<Lanes, 32> weights;
};

class Search {
 public:
  // `importance` is empty, or has one entry for each column, of which `column` is the first
  // value's.
  Search(std::span<const float> values, std::span<const float> importance, size_t column,
         const Limits& limits);

  // For each group on its own, as if its step and offset could be any numbers.
  GroupScales fit_groups(const Ranges& exact);
  // Expresses those grids as small multiples of two scales for each block. Leaves out the codes.
  void fit_blocks(const GroupScales& wanted, Fields& fields);

 private:
  GroupScales choose_multiples(const GroupScales& wanted, const GroupScales& units, float furthest);
  void refit_scales(size_t block, Fields& fields) const;

  const Limits& limits_;
  Columns columns_;
  Sums sums_;
};

}  // namespace tensai::quantization
