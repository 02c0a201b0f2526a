// The ops that a family builds its graph from. Shapes are those of one row.
#pragma once

#include "tensai/family.hpp"

namespace tensai {

// Floats that the caller gives for each row. They are zero where it gives none.
inline Value input(Model& model, const std::string& name, const Shape& shape) {
  return model.add("input", {{"name", name}, {"shape", Numbers(shape.begin(), shape.end())}});
}

// The table's row for each token.
inline Value embed(const Value& table) { return table.model->add("embed", {{"table", table}}); }

// The table's row for each position.
inline Value embed_positions(const Value& table) {
  return table.model->add("embed", {{"table", table}, {"by", "position"}});
}

// The table's second row in the second text of a pair, else its first.
inline Value embed_segments(const Value& table) {
  return table.model->add("embed", {{"table", table}, {"by", "segment"}});
}

// [inputs] to [outputs].
inline Value linear(const Value& x, const Value& weight, const Value& bias = {}) {
  return x.model->add("linear", {{"x", x}, {"weight", weight}, {"bias", bias}});
}

struct NormOptions {
  std::string kind = "rms";  // or "layer", or "l2": x / sqrt(sum of squares + epsilon)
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

// "silu", "gelu", "gelu_tanh", "relu", "sigmoid", "tanh" or "softplus".
inline Value unary(const std::string& function, const Value& x) {
  return x.model->add("unary", {{"function", function}, {"x", x}});
}

struct AffineOptions {
  double low = -HUGE_VAL;
  double high = HUGE_VAL;
  double scale = 1;
  double offset = 0;
};

// scale * clamp(x, low, high) + offset.
inline Value affine(const Value& x, const AffineOptions& options) {
  return x.model->add("affine", {{"x", x},
                                 {"low", options.low, -HUGE_VAL},
                                 {"high", options.high, HUGE_VAL},
                                 {"scale", options.scale, 1},
                                 {"offset", options.offset, 0}});
}
inline Value operator*(const Value& x, double scale) { return affine(x, {.scale = scale}); }

// `b` is an activation or a vector of weights. It is one number, or repeats along the leading axes
// that it lacks.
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
  // In place of a row's place in its sequence: its [axes] positions, and the axis of each pair.
  Value positions;
  Numbers axes;
};

// [heads, head_dim].
inline Value rotate(const Value& x, const Rope& rope) {
  return x.model->add("rope",
                      {{"x", x},
                       {"frequencies", rope.frequencies},
                       {"magnitude", rope.magnitude, 1},
                       {"adjacent_pairs", rope.adjacent_pairs, false},
                       {"positions", rope.positions},
                       rope.axes.empty() ? With("axes", Value{}) : With("axes", rope.axes)});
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
  Value sinks;                  // [heads]: a score that takes part of the softmax and has no value
  bool may_round = false;  // an encoder's keys and values to 16 bits, as a state's are; not in f32

  double scale_for(const Value& queries) const {
    return scale.value_or(1 / std::sqrt(queries.width()));
  }
};

// Causal. [heads, key_dim] to [heads * value_dim]; neighbouring heads share a KV head.
inline Value attend(const Value& queries, const Value& state,
                    const AttentionOptions& options = {}) {
  return flatten(queries.model->add("attention", {{"queries", queries},
                                                  {"state", state},
                                                  {"scale", options.scale_for(queries)},
                                                  {"sinks", options.sinks}}));
}

// For encoders: a token sees its whole sequence, or `reach` tokens on each side. Nothing is kept.
inline Value attend_both_ways(const Value& queries, const Value& keys, const Value& values,
                              size_t reach = 0, const AttentionOptions& options = {}) {
  return flatten(queries.model->add("attention", {{"queries", queries},
                                                  {"keys", keys},
                                                  {"values", values},
                                                  {"reach", reach, 0},
                                                  {"may_round", options.may_round, false},
                                                  {"scale", options.scale_for(queries)},
                                                  {"sinks", options.sinks}}));
}

// Floats that a sequence carries from token to token. They start as zero.
inline Value recurrent_state(Model& model, const Shape& shape) {
  return model.add("recurrent_state", {{"shape", Numbers(shape.begin(), shape.end())}});
}

// Each of x's [channels] by its own row of the [channels, taps] weight. The last tap is this
// token's.
inline Value causal_conv(const Value& x, const Value& weight) {
  const Value state = recurrent_state(*x.model, {weight.width() - 1, x.width()});
  return x.model->add("causal_conv", {{"x", x}, {"weight", weight}, {"state", state}});
}

struct DeltaInputs {
  Value queries;    // [key_heads, key_dim], already normalized and scaled
  Value keys;       // [key_heads, key_dim], already normalized
  Value values;     // [value_heads, value_dim]
  Value log_decay;  // [value_heads]
  Value beta;       // [value_heads]
  // Value head h reads key head h % key_heads, instead of h / (value_heads / key_heads).
  bool tiled_heads = false;
};

// For each head's [key_dim, value_dim] state S: S *= exp(log_decay); S += k (beta (v - S'k))';
// the result is S'q, as [value_heads, value_dim].
inline Value gated_delta(const DeltaInputs& in) {
  Model& model = *in.values.model;
  const Value state =
      recurrent_state(model, {in.values.shape.front(), in.keys.width(), in.values.width()});
  return model.add("gated_delta", {{"queries", in.queries},
                                   {"keys", in.keys},
                                   {"values", in.values},
                                   {"log_decay", in.log_decay},
                                   {"beta", in.beta},
                                   {"state", state},
                                   {"tiled_heads", in.tiled_heads, false}});
}

// [experts] logits to [2, count]: the best experts' numbers, best first and the lower on a tie,
// then their softmax weights, taken over all experts or, when renormalized, over the chosen ones.
inline Value route(const Value& logits, size_t count, bool renormalize) {
  return logits.model->add("route",
                           {{"x", logits}, {"count", count}, {"renormalize", renormalize, false}});
}

// [inputs], or [count, inputs], to [count, outputs], by the chosen experts' matrices. The weight is
// [experts, outputs, inputs] and the bias [experts, outputs].
inline Value expert_linear(const Value& x, const Value& routes, const Value& weight,
                           const Value& bias = {}) {
  return x.model->add("expert_linear",
                      {{"x", x}, {"routes", routes}, {"weight", weight}, {"bias", bias}});
}

// [count, width] to [width], by the routes' weights.
inline Value expert_sum(const Value& x, const Value& routes) {
  return x.model->add("expert_sum", {{"x", x}, {"routes", routes}});
}

}  // namespace tensai
