#include "host/core/graph/op_rules.hpp"

#include <array>
#include <bit>
#include <cmath>

#include "host/core/support/fail.hpp"

namespace tensai {
namespace {

const Operand& input(const Node& node, std::string_view name, Kind kind, size_t rank = 0) {
  const Operand& operand = node.input(name);
  if (operand.kind != kind) fail("{}: {} is the wrong kind of value", node.op, name);
  if (rank != 0 && operand.shape.size() != rank) {
    fail("{}: {} must have {} axes, not the shape {}", node.op, name, rank,
         shape_text(operand.shape));
  }
  return operand;
}

const Operand& activation(const Node& node, std::string_view name, size_t rank = 0) {
  return input(node, name, Kind::tokens, rank);
}

void expect_shape(const Node& node, std::string_view name, Kind kind, const Shape& expected) {
  const Shape& found = input(node, name, kind).shape;
  if (found == expected) return;
  fail("{}: {} must be {}, not {}", node.op, name, shape_text(expected), shape_text(found));
}

void optional_vector(const Node& node, std::string_view name, size_t size) {
  if (node.has(name)) expect_shape(node, name, Kind::weight, {size});
}

size_t whole(const Node& node, std::string_view name, double least = 1) {
  const double value = node.number(name);
  if (value >= least && value <= 0x1p30 && value == std::floor(value)) {
    return static_cast<size_t>(value);
  }
  fail("{}: {} cannot be {}", node.op, name, value);
}

Operand rows_of(Shape shape) { return {.kind = Kind::tokens, .shape = std::move(shape)}; }

Operand embed(const Node& node) { return rows_of({input(node, "table", Kind::weight, 2).width()}); }

Operand linear(const Node& node) {
  const Shape& matrix = input(node, "weight", Kind::weight, 2).shape;
  expect_shape(node, "x", Kind::tokens, {matrix[1]});
  optional_vector(node, "bias", matrix[0]);
  return rows_of({matrix[0]});
}

Operand norm(const Node& node) {
  const Operand& x = activation(node, "x");
  if (const double epsilon = node.number("epsilon", 0.0); epsilon < 0) {
    fail("norm: epsilon cannot be {}", epsilon);
  }
  optional_vector(node, "weight", x.width());
  optional_vector(node, "bias", x.width());
  return rows_of(x.shape);
}

Operand unary(const Node& node) { return rows_of(activation(node, "x").shape); }

Operand binary(const Node& node) {
  const Shape& a = activation(node, "a").shape;
  const Operand& b = node.input("b");
  if (b.kind != Kind::tokens) input(node, "b", Kind::weight, 1);
  const bool is_tail =
      b.shape.size() <= a.size() && std::equal(b.shape.rbegin(), b.shape.rend(), a.rbegin());
  if (!is_tail && b.size() != 1) {
    fail("binary: {} does not repeat into {}", shape_text(b.shape), shape_text(a));
  }
  return rows_of(a);
}

Operand slice(const Node& node) {
  Shape shape = activation(node, "x").shape;
  const size_t end = whole(node, "first", 0) + whole(node, "count");
  if (end > shape.back()) fail("slice: {} has no column {}", shape_text(shape), end - 1);
  shape.back() = whole(node, "count");
  return rows_of(shape);
}

// On the last axis: swaps the two outer axes of a view [a, b, rest] if `transposed` is [a, b],
// changes the signs that the bits of `negated` mark, 32 to a number, and multiplies each run of
// `block` by the orthonormal Walsh-Hadamard matrix. The `inverse` changes the signs last.
Operand hadamard(const Node& node) {
  const Operand& x = activation(node, "x");
  const size_t block = whole(node, "block");
  if (!std::has_single_bit(block) || x.width() % block != 0) {
    fail("hadamard: {} has no blocks of {}", shape_text(x.shape), block);
  }
  if (node.has("negated") && node.numbers("negated").size() != divide_up(x.width(), 32)) {
    fail("hadamard: negated must have a bit for each of {} values", x.width());
  }
  if (node.has("transposed")) {
    const Numbers& axes = node.numbers("transposed");
    if (axes.size() != 2 || std::ranges::min(axes) < 1 ||
        std::fmod(x.width(), std::floor(axes[0]) * std::floor(axes[1])) != 0) {
      fail("hadamard: transposed must be two axes that divide {}", x.width());
    }
  }
  return rows_of(x.shape);
}

Operand rope(const Node& node) {
  const Operand& x = activation(node, "x", 2);
  const Numbers& frequencies = node.numbers("frequencies");
  if (frequencies.empty() || 2 * frequencies.size() > x.width()) {
    fail("rope: a head of {} has no {} pairs", x.width(), frequencies.size());
  }
  const auto is_finite = [](double value) { return std::isfinite(static_cast<float>(value)); };
  if (!std::ranges::all_of(frequencies, is_finite) || !is_finite(node.number("magnitude", 1.0))) {
    fail("rope: the base or the scaling gives frequencies or a magnitude that are not finite");
  }
  if (node.has("positions") || node.has("axes")) {
    const auto count = static_cast<double>(activation(node, "positions", 1).width());
    const Numbers& axes = node.numbers("axes");
    const auto is_axis = [&](double axis) { return axis >= 0 && axis < count; };
    if (axes.size() != frequencies.size() || !std::ranges::all_of(axes, is_axis))
      fail("rope: axes must name one of the {} positions for each pair", count);
  }
  return rows_of(x.shape);
}

// A KV state has the shape [heads, key_dim, value_dim].
Operand kv_state(const Node& node) {
  if (node.has("window")) whole(node, "window");
  return {.kind = Kind::state,
          .shape = {whole(node, "heads"), whole(node, "key_dim"), whole(node, "value_dim")}};
}

Operand kv_write(const Node& node) {
  const Shape& state = input(node, "state", Kind::state, 3).shape;
  expect_shape(node, "keys", Kind::tokens, {state[0], state[1]});
  expect_shape(node, "values", Kind::tokens, {state[0], state[2]});
  return {};
}

// An encoder's keys and values, described as a state would be.
Shape plain_state(const Node& node) {
  const Shape& keys = activation(node, "keys", 2).shape;
  const size_t value_dim = activation(node, "values", 2).width();
  expect_shape(node, "values", Kind::tokens, {keys[0], value_dim});
  if (node.has("reach")) whole(node, "reach");
  return {keys[0], keys[1], value_dim};
}

Operand attention(const Node& node) {
  const Shape state =
      node.has("keys") ? plain_state(node) : input(node, "state", Kind::state, 3).shape;
  const size_t heads = activation(node, "queries", 2).shape[0];
  optional_vector(node, "sinks", heads);
  expect_shape(node, "queries", Kind::tokens, {heads, state[1]});
  if (heads % state[0] != 0) fail("attention: {} heads cannot share {} KV heads", heads, state[0]);
  return rows_of({heads, state[2]});
}

Operand recurrent_state(const Node& node) {
  return {.kind = Kind::state, .shape = stated_shape(node, "shape"), .encoding = "F32"};
}

Operand causal_conv(const Node& node) {
  const Shape& weight = input(node, "weight", Kind::weight, 2).shape;
  expect_shape(node, "x", Kind::tokens, {weight[0]});
  expect_shape(node, "state", Kind::state, {weight[1] - 1, weight[0]});
  return rows_of({weight[0]});
}

Operand gated_delta(const Node& node) {
  const Shape& keys = activation(node, "keys", 2).shape;
  const Shape& values = activation(node, "values", 2).shape;
  expect_shape(node, "queries", Kind::tokens, keys);
  expect_shape(node, "log_decay", Kind::tokens, {values[0]});
  expect_shape(node, "beta", Kind::tokens, {values[0]});
  expect_shape(node, "state", Kind::state, {values[0], keys[1], values[1]});
  if (values[0] % keys[0] != 0)
    fail("gated_delta: {} value heads cannot share {} key heads", values[0], keys[0]);
  return rows_of(values);
}

Operand route(const Node& node) {
  const size_t experts = activation(node, "x", 1).width();
  const size_t count = whole(node, "count");
  if (count > experts) fail("route: cannot choose {} of {} experts", count, experts);
  return rows_of({2, count});
}

size_t route_count(const Node& node) {
  const size_t count = activation(node, "routes", 2).width();
  expect_shape(node, "routes", Kind::tokens, {2, count});
  return count;
}

Operand expert_linear(const Node& node) {
  const Shape& stack = input(node, "weight", Kind::weight, 3).shape;
  const size_t count = route_count(node);
  const bool shared = activation(node, "x").shape.size() == 1;
  expect_shape(node, "x", Kind::tokens, shared ? Shape{stack[2]} : Shape{count, stack[2]});
  if (node.has("bias")) expect_shape(node, "bias", Kind::weight, {stack[0], stack[1]});
  return rows_of({count, stack[1]});
}

Operand expert_sum(const Node& node) {
  const size_t width = activation(node, "x", 2).width();
  expect_shape(node, "x", Kind::tokens, {route_count(node), width});
  return rows_of({width});
}

// The family has applied its own shape rule.
Operand own_op(const Node& node) {
  for (const Operand* operand : node.inputs()) {
    if (operand->kind == Kind::state) fail("{}: a family's own op cannot use a state", node.op);
  }
  return rows_of(stated_shape(node, "result_shape"));
}

constexpr OpRule kOwnRule{"", own_op};

constexpr std::array kRules = {
    OpRule{"embed", embed},
    OpRule{"linear", linear},
    OpRule{"norm", norm},
    OpRule{"unary", unary},
    OpRule{"affine", unary},
    OpRule{"binary", binary},
    OpRule{"slice", slice},
    OpRule{"hadamard", hadamard},
    OpRule{"rope", rope},
    OpRule{"kv_state", kv_state},
    OpRule{"kv_write", kv_write},
    OpRule{"attention", attention},
    OpRule{"recurrent_state", recurrent_state},
    OpRule{"causal_conv", causal_conv},
    OpRule{"gated_delta", gated_delta},
    OpRule{"route", route},
    OpRule{"expert_linear", expert_linear},
    OpRule{"expert_sum", expert_sum},
};
static_assert(std::ranges::is_permutation(kRules, kOpTraits, {}, &OpRule::op, &OpTraits::op));

}  // namespace

Shape stated_shape(const Node& node, std::string_view name) {
  const Numbers& dims = node.numbers(name);
  const double size = std::accumulate(dims.begin(), dims.end(), 1.0, std::multiplies());
  if (dims.empty() || std::ranges::min(dims) < 1 || !(size <= 0x1p30))
    fail("{}: cannot hold {} values", node.op, size);
  return {dims.begin(), dims.end()};
}

const OpRule& rule_for(const Node& node) {
  if (is_own_op(node)) return kOwnRule;
  const auto* rule = std::ranges::find(kRules, node.op, &OpRule::op);
  if (rule == kRules.end()) fail("this host has no op '{}': the plugin needs a newer one", node.op);
  return *rule;
}

std::span<const OpRule> op_rules() { return kRules; }

}  // namespace tensai
