#pragma once

#include "host/graph/graph.hpp"

namespace tensai {

// Makes the graph compute its output for the wanted rows only. `take_rows` goes in as early as it
// can, which in a transformer spares the last layer's feed-forward as well as the logits.
void narrow_to_outputs(Graph& graph);

}  // namespace tensai
