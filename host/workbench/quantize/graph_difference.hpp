#pragma once

#include <optional>
#include <string>

#include "host/core/graph/graph.hpp"

namespace tensai {

// Names the first thing in which a converted model's graph differs, such as "rope magnitude in
// layer 0".
std::optional<std::string> find_difference(const Graph& original, const Graph& converted);

}  // namespace tensai
