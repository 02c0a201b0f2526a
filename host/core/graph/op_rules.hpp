#pragma once

#include "tensai/op_traits.hpp"

namespace tensai {

// An op's other properties are in tensai/op_traits.hpp.
struct OpRule {
  std::string_view op;
  // The kind and shape of the result. Fails if the arguments do not fit together.
  Operand (*result)(const Node& node);
};

// An argument that is a shape. Fails if it is empty or too large.
Shape stated_shape(const Node& node, std::string_view name);

// Fails for an unknown op.
const OpRule& rule_for(const Node& node);
// All that families can use, but for their own.
std::span<const OpRule> op_rules();

}  // namespace tensai
