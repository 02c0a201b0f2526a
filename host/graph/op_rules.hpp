#pragma once

#include "tensai/node.hpp"

namespace tensai {

struct OpRule {
  std::string_view op;
  // The kind and shape of the result. Fails if the arguments do not fit together.
  Operand (*result)(const Node& node);
  // A row of the result depends only on the same row of the inputs, and not on its position.
  bool row_wise = false;
};

// Fails for an unknown op.
const OpRule& rule_for(std::string_view op);

}  // namespace tensai
