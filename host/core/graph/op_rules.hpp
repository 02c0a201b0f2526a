#pragma once

#include "tensai/node.hpp"

namespace tensai {

struct OpRule {
  std::string_view op;
  // The kind and shape of the result. Fails if the arguments do not fit together.
  Operand (*result)(const Node& node);
  // A row of the result depends on no other row of the inputs, and no state changes.
  bool row_wise = false;
};

// An encoder's attention, which reads the rows after its own.
inline bool looks_ahead(const Node& node) { return node.op == "attention" && node.has("keys"); }

// Fails for an unknown op.
const OpRule& rule_for(const Node& node);
// All that families can use, but for their own.
std::span<const OpRule> op_rules();

}  // namespace tensai
