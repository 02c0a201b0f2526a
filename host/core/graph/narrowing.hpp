#pragma once

#include "host/core/graph/graph.hpp"

namespace tensai {

// Removes what only the other entry points need.
void drop_unused_nodes(Graph& graph);

// Makes the graph compute its output for the wanted rows only. `take_rows` goes in as early as it
// can, which spares everything after the last write to a state.
void narrow_to_outputs(Graph& graph);

}  // namespace tensai
