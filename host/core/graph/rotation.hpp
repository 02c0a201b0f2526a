#pragma once

#include "host/core/graph/graph.hpp"

namespace tensai {

// Where a GGUF's `prism.hadamard.*` keys say that weights are stored rotated, rotates their inputs
// to match, and rotates the embedding's rows back. Fails for a rotation that it does not know.
void apply_stored_rotation(Graph& graph, const Checkpoint& checkpoint);

}  // namespace tensai
