// What the host and the backends need to know of an op, besides its arguments.
#pragma once

#include <array>

#include "tensai/node.hpp"

namespace tensai {

struct OpTraits {
  std::string_view op;
  // A row of the result depends on no other row of the inputs, and no state changes.
  bool row_wise = false;
  // Multiplies `x` by the matrix `weight`, which keeps its encoding and is packed.
  bool matmul = false;
  // Runs on the experts that `routes` chooses.
  bool routed = false;
  // Looks up rows of a table, which stays in the file.
  bool lookup = false;
  // Declares a state whose page is the whole of it at one position.
  bool recurrent = false;
};

inline constexpr std::array kOpTraits = {
    OpTraits{.op = "affine", .row_wise = true},
    OpTraits{.op = "attention", .row_wise = true},
    OpTraits{.op = "binary", .row_wise = true},
    OpTraits{.op = "causal_conv"},
    OpTraits{.op = "embed", .lookup = true},
    OpTraits{.op = "expert_linear", .row_wise = true, .matmul = true, .routed = true},
    OpTraits{.op = "expert_sum", .row_wise = true, .routed = true},
    OpTraits{.op = "gated_delta"},
    OpTraits{.op = "hadamard", .row_wise = true},
    OpTraits{.op = "kv_state"},
    OpTraits{.op = "kv_write"},
    OpTraits{.op = "linear", .row_wise = true, .matmul = true},
    OpTraits{.op = "norm", .row_wise = true},
    OpTraits{.op = "recurrent_state", .recurrent = true},
    OpTraits{.op = "rope", .row_wise = true},
    OpTraits{.op = "route", .row_wise = true},
    OpTraits{.op = "slice", .row_wise = true},
    OpTraits{.op = "unary", .row_wise = true},
};

// A family's own op has a dot in its name.
inline bool is_own_op(const Node& node) { return std::ranges::count(node.op, '.') != 0; }

// An encoder's attention, which reads the rows after its own.
inline bool looks_ahead(const Node& node) { return node.op == "attention" && node.has("keys"); }

// All false for an op that is not known.
inline OpTraits traits_of(const Node& node) {
  const auto* found = std::ranges::find(kOpTraits, node.op, &OpTraits::op);
  OpTraits traits = found != kOpTraits.end() ? *found : OpTraits{.row_wise = is_own_op(node)};
  if (looks_ahead(node)) traits.row_wise = false;
  return traits;
}

inline bool is_matmul(const Node& node) { return traits_of(node).matmul; }

inline bool is_matrix_of(const Node& node, const Operand& weight) {
  return is_matmul(node) && weight.id == node.input("weight").id;
}

}  // namespace tensai
