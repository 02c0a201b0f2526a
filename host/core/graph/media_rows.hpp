#pragma once

#include "host/core/graph/graph.hpp"

namespace tensai {

// Gives a text model the inputs TENSAI_MEDIA_ROWS and TENSAI_IS_MEDIA, unless its family has. They
// replace the tokens' embeddings, through ops that every backend has.
void add_media_inputs(Graph& graph);

}  // namespace tensai
