#include "tests/ops/oracle.hpp"
#include "tests/runtime/sketch.hpp"

namespace tensai::test {
namespace {

using oracle::close;
using oracle::Doubles;
using oracle::exact;

class Experts : public OnBackend {};

Doubles part(const Doubles& all, size_t index, size_t size) {
  return {&all[index * size], &all[index * size] + size};
}

TEST_P(Experts, RouteMultiplyAndSum) {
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
    EXPECT_TRUE(close(sketch.run(describe, GetParam(), kRows), expected, 2e-5));
    EXPECT_TRUE(close(sketch.run(describe, GetParam(), 1), part(expected, 0, kWidth), 2e-5));
    EXPECT_TRUE(close(sketch.run(describe, GetParam(), kRows, Width::q8), expected, 0.08));
  }
}

INSTANTIATE_TEST_SUITE_P(Cpu, Experts, testing::ValuesIn(kCpuBackends), test_name);

}  // namespace
}  // namespace tensai::test
