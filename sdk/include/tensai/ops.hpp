// The ops that a family builds its graph from. Shapes are those of one row.
#pragma once

#include "tensai/family.hpp"

namespace tensai {

// The table's row for each token.
inline Value embed(const Value& table) { return table.model->add("embed", {{"table", table}}); }

// The table's row for each position.
inline Value embed_positions(const Value& table) {
  return table.model->add("embed", {{"table", table}, {"by", "position"}});
}

// [inputs] to [outputs].
inline Value linear(const Value& x, const Value& weight, const Value& bias = {}) {
  return x.model->add("linear", {{"x", x}, {"weight", weight}, {"bias", bias}});
}

struct NormOptions {
  std::string kind = "rms";  // or "layer"
  double epsilon;
  Value weight;
  Value bias;
};

// Over the last axis.
inline Value norm(const Value& x, const NormOptions& options) {
  return x.model->add("norm", {{"x", x},
                               {"kind", options.kind},
                               {"epsilon", options.epsilon},
                               {"weight", options.weight},
                               {"bias", options.bias}});
}

// "silu", "gelu", "gelu_tanh", "relu", "sigmoid" or "tanh".
inline Value unary(const std::string& function, const Value& x) {
  return x.model->add("unary", {{"function", function}, {"x", x}});
}

// `b` is an activation or a vector of weights, and repeats along the axes that it lacks.
inline Value operator+(const Value& a, const Value& b) {
  return a.model->add("binary", {{"function", "add"}, {"a", a}, {"b", b}});
}
inline Value operator*(const Value& a, const Value& b) {
  return a.model->add("binary", {{"function", "multiply"}, {"a", a}, {"b", b}});
}

// Free: only the view changes.
inline Value reshape(Value x, Shape shape) {
  if (element_count(shape) != x.size()) {
    throw Error(text("reshape: ", shape_text(x.shape), " cannot become ", shape_text(shape)));
  }
  x.shape = std::move(shape);
  return x;
}
inline Value flatten(const Value& x) { return reshape(x, {x.size()}); }

// Part of the last axis.
inline Value slice(const Value& x, size_t first, size_t count) {
  return x.model->add("slice", {{"x", x}, {"first", first}, {"count", count}});
}

struct Rope {
  Numbers frequencies;  // radians a position, for each rotated pair; the rest of a head is kept
  double magnitude = 1;
  bool adjacent_pairs = false;  // 2i with 2i + 1, instead of i with i + half
};

// [heads, head_dim].
inline Value rotate(const Value& x, const Rope& rope) {
  return x.model->add("rope", {{"x", x},
                               {"frequencies", rope.frequencies},
                               {"magnitude", rope.magnitude, 1},
                               {"adjacent_pairs", rope.adjacent_pairs, false}});
}

// Stores [kv_heads, dim] keys and values in a new state, which any later layer may attend to. With
// a window, a token sees that many positions, its own included, and older pages are freed.
inline Value remember(const Value& keys, const Value& values, size_t window = 0) {
  Model& model = *keys.model;
  Value state = model.add("kv_state", {{"heads", keys.shape.front()},
                                       {"key_dim", keys.width()},
                                       {"value_dim", values.width()},
                                       {"window", window, 0}});
  model.add("kv_write", {{"state", state}, {"keys", keys}, {"values", values}});
  return state;
}

struct AttentionOptions {
  std::optional<double> scale;  // 1 / sqrt(key_dim) unless given
};

// Causal. [heads, key_dim] to [heads * value_dim]; neighbouring heads share a KV head.
inline Value attend(const Value& queries, const Value& state,
                    const AttentionOptions& options = {}) {
  const double scale = options.scale.value_or(1 / std::sqrt(queries.width()));
  return flatten(
      queries.model->add("attention", {{"queries", queries}, {"state", state}, {"scale", scale}}));
}

}  // namespace tensai
