// An encoder's activations have a few large channels, which cost their neighbours precision when a
// block is rounded to one scale. Rotating both factors of a product alike spreads them out, and
// leaves the product as it is.
#pragma once

#include "host/core/graph/graph.hpp"

namespace tensai {

// Rotates the inputs of an encoder's products whose weights are rounded as they load, and marks
// those weights as `spread`.
void spread_outliers(Graph& graph);

// The same rotation, of a weight's row.
void spread_row(std::span<float> row);

}  // namespace tensai
