#pragma once

#include <map>
#include <string_view>

#include "tensai/encodings.hpp"

namespace tensai {

struct Total {
  size_t tensors = 0;
  size_t weights = 0;
  size_t bytes = 0;

  double bits_per_weight() const {
    return weights == 0 ? 0 : 8 * static_cast<double>(bytes) / static_cast<double>(weights);
  }
};

// The size of a model's tensors, in all and by type.
struct Totals {
  Total all;
  std::map<std::string_view, Total> by_type;

  void add(const Encoding& encoding, size_t weights) {
    for (Total* total : {&all, &by_type[encoding.name]}) {
      ++total->tensors;
      total->weights += weights;
      total->bytes += encoding.bytes(weights);
    }
  }
};

}  // namespace tensai
