#pragma once

#include "row_ops.hpp"

namespace tensai::cpu {

RowFunction hadamard(const Node& node, RowContext context);

}  // namespace tensai::cpu
