#pragma once

#include <optional>

#include "host/graph/graph.hpp"

namespace tensai {

struct GraphDifference {
  std::optional<size_t> lost_window;  // that the original has, where the other has none
  std::optional<std::string> other;   // the first of any other kind, in words
};

// Numbers need only agree as far as f32 holds them, and weights may be in another order.
GraphDifference compare_graphs(const Graph& original, const Graph& converted);

}  // namespace tensai
