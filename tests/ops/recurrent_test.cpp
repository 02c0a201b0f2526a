#include "tests/ops/oracle.hpp"
#include "tests/runtime/sketch.hpp"

namespace tensai::test {
namespace {

using oracle::close;
using oracle::Doubles;
using oracle::exact;

constexpr size_t kRows = 23;

class Recurrent : public OnBackend {
 protected:
  // In one step, in several, and with steps that are partly taken back.
  void expect_in_any_steps(const Sketch::Describe& describe, const Doubles& expected) {
    Engine engine(sketch.plan(describe, GetParam()), {.threads = 2});
    std::vector<Token> tokens(kRows);
    std::iota(tokens.begin(), tokens.end(), 0);
    const std::vector<float> whole = all_logits(engine, tokens);
    EXPECT_TRUE(close(whole, expected, 2e-5));
    for (const size_t chunk : {1, 2, 5})
      EXPECT_TRUE(same_bits(all_logits(engine, tokens, chunk), whole));

    Sequence sequence = engine.start();
    const std::vector<Token> wrong_end = {0, 1, 2, 3, 4, 9, 9};
    engine.step({.sequence = &sequence, .tokens = wrong_end, .undoable = 3});
    EXPECT_EQ(sequence.fork().rewind(3), 0);
    ASSERT_EQ(sequence.rewind(5), 5);
    EXPECT_TRUE(same_bits(all_logits(engine, sequence, std::span(tokens).subspan(5)),
                          std::span(whole).subspan(whole.size() / kRows * 5)));
  }

  Sketch sketch;
};

TEST_P(Recurrent, CausalConvolution) {
  constexpr size_t kChannels = 37;
  constexpr size_t kTaps = 4;
  const Doubles x = exact(sketch.add_random("x", {kRows, kChannels}));
  const Doubles weight = exact(sketch.add_random("w", {kChannels, kTaps}));
  const Doubles expected = oracle::map(x, [&](double, size_t i) {
    double sum = 0;
    for (size_t age = 0; age < kTaps && age * kChannels <= i; ++age)
      sum += x[i - age * kChannels] * weight[i % kChannels * kTaps + kTaps - 1 - age];
    return sum;
  });
  expect_in_any_steps(
      [](Model& model) {
        return causal_conv(Sketch::input(model, "x"), Sketch::weight(model, "w"));
      },
      expected);
}

TEST_P(Recurrent, GatedDeltaRule) {
  constexpr size_t kKeyHeads = 2;
  constexpr size_t kHeads = 6;
  constexpr size_t kKeyDim = 10;
  constexpr size_t kValueDim = 70;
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
    expect_in_any_steps(
        [&](Model& model) {
          return gated_delta({Sketch::input(model, "q", {kKeyHeads, kKeyDim}),
                              Sketch::input(model, "k", {kKeyHeads, kKeyDim}),
                              Sketch::input(model, "v", {kHeads, kValueDim}),
                              Sketch::input(model, "decay"), Sketch::input(model, "beta"), tiled});
        },
        expected);
  }
}

INSTANTIATE_TEST_SUITE_P(Cpu, Recurrent, testing::ValuesIn(kCpuBackends), test_name);

}  // namespace
}  // namespace tensai::test
