#pragma once

#include "tensai/node.hpp"

namespace tensai {

// From `first` on, an axis that is [..., outer, inner, run] in Hugging Face's tensor is
// [..., inner, outer, run] in the GGUF's.
struct Order {
  size_t first = 0;
  size_t outer = 1;
  size_t inner = 1;
  size_t run = 1;

  // What a family's `gguf_order` note says of a tensor's axis of that extent.
  static Order of_note(const Node& note, size_t extent, std::string_view tensor);

  bool changes() const { return outer != 1 && inner != 1; }
  // Hugging Face's index for the GGUF's.
  size_t source_index(size_t index) const;
  Order inverse() const { return {first, inner, outer, run}; }
};

}  // namespace tensai
