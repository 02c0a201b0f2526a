#pragma once

#include <span>
#include <string>
#include <vector>

#include "host/core/graph/graph.hpp"

namespace tensai {

// Gives each rank a run of layers whose weights are in proportion to its free memory, and returns
// the index of the node at which each rank's run ends. A last layer that only turns the wanted rows
// into logits is in no run: rank 0 keeps it, so that logits never travel. No state is cut off from
// a layer that reads it.
std::vector<size_t> split_layers(const Graph& graph, std::span<const size_t> free_bytes);

// The same for two ranks only if they have built the same graph from the same checkpoint, as far as
// the start of each tensor shows.
std::string fingerprint(const Graph& graph);

}  // namespace tensai
