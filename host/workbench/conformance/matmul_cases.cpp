#include "host/workbench/conformance/cases.hpp"
#include "host/workbench/conformance/matrices.hpp"

namespace tensai::conformance {
namespace {

// Activations that need no rounding leave a product no excuse for an error.
void every_encoding(Trial& trial) {
  constexpr size_t kRows = 71;
  for (const Encoding& encoding : kEncodings) {
    Sketch sketch;
    const size_t width = encoding.quantized() ? 1280 : 601;
    const Doubles x = add_integer_rows(sketch, kRows, width, false);
    const Doubles weight = add_matrix(sketch, "w", encoding, {45, width});
    trial.expect(sketch, plain_matmul, oracle::linear(x, weight, width),
                 {kRows, trial.matmul_share(encoding), text(encoding.name)});
  }
}

void extremes(Trial& trial) {
  for (const Encoding& encoding : kEncodings) {
    for (const int fill : {0x00, 0x7f, 0x80, 0xff}) {
      if (!encoding.quantized() || (fill == 0 && encoding.block_size > 32)) continue;
      Sketch sketch;
      const Doubles x = add_integer_rows(sketch, 66, 512, true);
      const Doubles weight = add_matrix(sketch, "w", encoding, {8, 512}, fill);
      trial.expect(sketch, plain_matmul, oracle::linear(x, weight, 512),
                   {66, trial.matmul_share(encoding), text(encoding.name, " filled with ", fill)});
    }
  }
}

void rounded_activations(Trial& trial) {
  for (const Encoding& encoding : kEncodings) {
    Sketch sketch;
    const Doubles x = exact(sketch.add_random("x", {9, 512}));
    const Doubles weight = add_matrix(sketch, "w", encoding, {40, 512});
    trial.expect(sketch, plain_matmul, oracle::linear(x, weight, 512),
                 {9, 0.06, text(encoding.name)});
  }
}

// The second form reads the gate twice, so that it cannot be fused away.
void gate_bias_and_residual(Trial& trial) {
  constexpr size_t kRows = 110;
  constexpr size_t kWidth = 150;
  Sketch sketch;
  const Doubles x = exact(sketch.add_random("x", {kRows, kWidth}));
  const auto project = [&](const std::string& name) {
    const Doubles weight = exact(sketch.add_random(name, {kWidth, kWidth}, 0.1F));
    return oracle::linear(x, weight, kWidth, exact(sketch.add_random(name + "_bias", {kWidth})));
  };
  const Doubles gate = project("gate");
  const Doubles up = project("up");
  for (const bool reuse_gate : {false, true}) {
    const auto describe = [&](Model& model) {
      const Value input = Sketch::input(model, "x");
      const Value right =
          linear(input, Sketch::weight(model, "up"), Sketch::weight(model, "up_bias"));
      const Value left =
          linear(input, Sketch::weight(model, "gate"), Sketch::weight(model, "gate_bias"));
      return (reuse_gate ? left : input) + right * unary("silu", left);
    };
    const Doubles expected = oracle::map(gate, [&](double value, size_t i) {
      return (reuse_gate ? value : x[i]) + up[i] * value / (1 + std::exp(-value));
    });
    trial.expect(sketch, describe, expected, {kRows, 2e-5, reuse_gate ? "gate read twice" : ""});
  }
}

Doubles part(const Doubles& all, size_t index, size_t size) {
  return {&all[index * size], &all[index * size] + size};
}

void experts(Trial& trial) {
  constexpr size_t kRows = 90;
  constexpr size_t kExperts = 19;
  constexpr size_t kChosen = 3;
  constexpr size_t kWidth = 64;
  constexpr size_t kHidden = 40;
  Sketch sketch;
  const auto add = [&](const char* name, const Shape& shape) {
    return exact(sketch.add_random(name, shape, 0.5F));
  };
  const Doubles x = add("x", {kRows, kWidth});
  const Doubles scores = add("scores", {kRows, kExperts});
  const Doubles gate = add("gate", {kExperts, kHidden, kWidth});
  const Doubles up = add("up", {kExperts, kHidden, kWidth});
  const Doubles bias = add("bias", {kExperts, kHidden});
  const Doubles down = add("down", {kExperts, kWidth, kHidden});

  for (const bool renormalize : {false, true}) {
    Doubles expected(x.size());
    for (size_t row = 0; row < kRows; ++row) {
      const Doubles odds = oracle::map(part(scores, row, kExperts),
                                       [](double score, size_t) { return std::exp(score); });
      Doubles sorted = odds;
      std::ranges::sort(sorted, std::greater());
      const double total =
          std::accumulate(sorted.data(), sorted.data() + (renormalize ? kChosen : kExperts), 0.0);
      for (size_t expert = 0; expert < kExperts; ++expert) {
        if (odds[expert] < sorted[kChosen - 1]) continue;
        const Doubles input = part(x, row, kWidth);
        const Doubles right = oracle::linear(input, part(up, expert, kHidden * kWidth), kWidth,
                                             part(bias, expert, kHidden));
        const Doubles hidden =
            oracle::map(oracle::linear(input, part(gate, expert, kHidden * kWidth), kWidth),
                        [&](double value, size_t i) { return std::tanh(value) * right[i]; });
        const Doubles result =
            oracle::linear(hidden, part(down, expert, kHidden * kWidth), kHidden);
        for (size_t i = 0; i < kWidth; ++i)
          expected[row * kWidth + i] += odds[expert] / total * result[i];
      }
    }
    const auto describe = [&](Model& model) {
      const Value input = Sketch::input(model, "x");
      const Value routes = route(Sketch::input(model, "scores"), kChosen, renormalize);
      const Value left = unary("tanh", expert_linear(input, routes, Sketch::weight(model, "gate")));
      const Value right =
          expert_linear(input, routes, Sketch::weight(model, "up"), Sketch::weight(model, "bias"));
      return expert_sum(expert_linear(left * right, routes, Sketch::weight(model, "down")), routes);
    };
    trial.expect(sketch, describe, expected, {kRows, 2e-5, "F32"});
    trial.expect(sketch, describe, expected, {kRows, 0.08, "Q8_0", Precision::q8});
  }
}

}  // namespace

std::vector<Case> matmul_cases() {
  return {{"every_encoding", every_encoding},
          {"extremes", extremes},
          {"rounded_activations", rounded_activations},
          {"gate_bias_and_residual", gate_bias_and_residual},
          {"experts", experts}};
}

}  // namespace tensai::conformance
