#pragma once

#include <map>

#include "row_step.hpp"

namespace tensai::cpu {

// What a row op is compiled with.
struct RowContext {
  Program& program;
  RowStep& step;
  // Buffers of each row's cosines and sines, by all that decides them.
  std::map<Numbers, Rows>& rotations;
};

bool is_row_op(const Node& node);
void add_row_op(const Node& node, RowContext context);

}  // namespace tensai::cpu
