#pragma once

#include "row_ops.hpp"

namespace tensai::cpu {

RowFunction rope(const Node& node, RowContext context);

}  // namespace tensai::cpu
