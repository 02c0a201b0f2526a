// The ops in which a row depends on others.
#include "host/workbench/conformance/cases.hpp"

namespace tensai::conformance {
namespace {

// Long enough for many pages, and for a backend to split the positions.
void causal_attention(Trial& trial) {
  constexpr size_t kRows = 560;
  constexpr double kScale = 0.4;
  const std::vector<oracle::AttentionShape> shapes = {
      {.heads = 1, .kv_heads = 1, .key_dim = 16, .value_dim = 80},
      {.heads = 7, .kv_heads = 1, .key_dim = 6, .value_dim = 10},
      {.heads = 4, .kv_heads = 2, .key_dim = 24, .value_dim = 24, .window = 100},
      {.heads = 2, .kv_heads = 2, .key_dim = 8, .value_dim = 8, .window = 1},
  };
  for (const auto& shape : shapes) {
    Sketch sketch;
    const auto queries = exact(sketch.add_random("q", {kRows, shape.heads * shape.key_dim}));
    const auto keys = exact(sketch.add_random("k", {kRows, shape.kv_heads * shape.key_dim}));
    const auto values = exact(sketch.add_random("v", {kRows, shape.kv_heads * shape.value_dim}));
    const auto describe = [&](Model& model) {
      const Value state =
          remember(Sketch::input(model, "k", {shape.kv_heads, shape.key_dim}),
                   Sketch::input(model, "v", {shape.kv_heads, shape.value_dim}), shape.window);
      return attend(Sketch::input(model, "q", {shape.heads, shape.key_dim}), state,
                    {.scale = kScale});
    };
    const auto expected = oracle::attention(queries, keys, values, shape, kScale);
    const std::string label = text(shape.heads, " heads, window ", shape.window);
    trial.expect(sketch, describe, expected, {kRows, 2e-5, label + ", F32", Precision::f32});
    trial.expect(sketch, describe, expected, {kRows, trial.half_state_share(), label + ", F16"});
  }
}

void attention_both_ways(Trial& trial) {
  constexpr size_t kRows = 300;
  Sketch sketch;
  const auto queries = exact(sketch.add_random("q", {kRows, 80}));
  const auto keys = exact(sketch.add_random("k", {kRows, 40}));
  const auto values = exact(sketch.add_random("v", {kRows, 40}));
  const auto sinks = exact(sketch.add_random("sinks", {4}, 3));
  for (const size_t reach : {0, 9}) {
    const auto describe = [&](Model& model) {
      return attend_both_ways(
          Sketch::input(model, "q", {4, 20}), Sketch::input(model, "k", {2, 20}),
          Sketch::input(model, "v", {2, 20}), reach, {0.3, Sketch::weight(model, "sinks"), true});
    };
    const size_t side = reach == 0 ? kRows : reach;
    const auto expected =
        oracle::attention(queries, keys, values, {4, 2, 20, 20, side + 1, side}, 0.3, sinks);
    trial.expect(sketch, describe, expected, {kRows, 2e-5, text("reach ", reach), Precision::f32});
    trial.expect(sketch, describe, expected,
                 {kRows, trial.half_state_share(), text("reach ", reach, ", rounded")});
  }
}

void sinks_beside_a_state(Trial& trial) {
  constexpr size_t kRows = 70;
  Sketch sketch;
  const Doubles queries = exact(sketch.add_random("q", {kRows, 128}));
  const Doubles shared = exact(sketch.add_random("kv", {kRows, 64}));
  const Doubles sinks = exact(sketch.add_random("sinks", {4}, 3));
  const auto describe = [](Model& model) {
    const Value heads = Sketch::input(model, "kv", {2, 32});
    return attend(Sketch::input(model, "q", {4, 32}), remember(heads, heads),
                  {0.2, Sketch::weight(model, "sinks")});
  };
  trial.expect(sketch, describe,
               oracle::attention(queries, shared, shared, {4, 2, 32, 32}, 0.2, sinks),
               {kRows, trial.half_state_share()});
}

void convolution(Trial& trial) {
  constexpr size_t kRows = 23;
  constexpr size_t kChannels = 37;
  constexpr size_t kTaps = 4;
  Sketch sketch;
  const Doubles x = exact(sketch.add_random("x", {kRows, kChannels}));
  const Doubles weight = exact(sketch.add_random("w", {kChannels, kTaps}));
  const Doubles expected = oracle::map(x, [&](double, size_t i) {
    double sum = 0;
    for (size_t age = 0; age < kTaps && age * kChannels <= i; ++age)
      sum += x[i - age * kChannels] * weight[i % kChannels * kTaps + kTaps - 1 - age];
    return sum;
  });
  const auto describe = [](Model& model) {
    return causal_conv(Sketch::input(model, "x"), Sketch::weight(model, "w"));
  };
  trial.expect(sketch, describe, expected, {kRows, 2e-5});
}

void delta_rule(Trial& trial) {
  constexpr size_t kRows = 23;
  constexpr size_t kKeyHeads = 2;
  constexpr size_t kHeads = 6;
  constexpr size_t kKeyDim = 10;
  constexpr size_t kValueDim = 70;
  Sketch sketch;
  const Doubles q = exact(sketch.add_random("q", {kRows, kKeyHeads * kKeyDim}));
  const Doubles k = exact(sketch.add_random("k", {kRows, kKeyHeads * kKeyDim}, 0.3F));
  const Doubles v = exact(sketch.add_random("v", {kRows, kHeads * kValueDim}));
  const Doubles decay = exact(sketch.add_random("decay", {kRows, kHeads}, 0.1F));
  const Doubles beta = exact(sketch.add_random("beta", {kRows, kHeads}, 0.5F));
  for (const bool tiled : {false, true}) {
    Doubles expected(v.size());
    for (size_t column = 0; column < kHeads * kValueDim; ++column) {
      const size_t head = column / kValueDim;
      Doubles state(kKeyDim);
      for (size_t row = 0; row < kRows; ++row) {
        const size_t key = (row * kKeyHeads + (tiled ? head % kKeyHeads : head / 3)) * kKeyDim;
        const size_t value = row * kHeads * kValueDim + column;
        for (double& entry : state) entry *= std::exp(decay[row * kHeads + head]);
        const double change =
            beta[row * kHeads + head] * (v[value] - oracle::dot(state.data(), &k[key], kKeyDim));
        for (size_t i = 0; i < kKeyDim; ++i) state[i] += k[key + i] * change;
        expected[value] = oracle::dot(state.data(), &q[key], kKeyDim);
      }
    }
    const auto describe = [&](Model& model) {
      return gated_delta({Sketch::input(model, "q", {kKeyHeads, kKeyDim}),
                          Sketch::input(model, "k", {kKeyHeads, kKeyDim}),
                          Sketch::input(model, "v", {kHeads, kValueDim}),
                          Sketch::input(model, "decay"), Sketch::input(model, "beta"), tiled});
    };
    trial.expect(sketch, describe, expected, {kRows, 2e-5, tiled ? "tiled" : "grouped"});
  }
}

}  // namespace

std::vector<Case> sequence_cases() {
  return {{"causal_attention", causal_attention},
          {"attention_both_ways", attention_both_ways},
          {"sinks_beside_a_state", sinks_beside_a_state},
          {"convolution", convolution},
          {"delta_rule", delta_rule}};
}

}  // namespace tensai::conformance
