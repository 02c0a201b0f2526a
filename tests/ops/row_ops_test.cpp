#include <numbers>

#include "tests/ops/oracle.hpp"
#include "tests/runtime/sketch.hpp"

namespace tensai::test {
namespace {

using oracle::close;
using oracle::Doubles;
using oracle::exact;

constexpr size_t kRows = 20;
constexpr size_t kHeads = 3;
constexpr size_t kDim = 46;

class RowOps : public OnBackend {
 protected:
  static Value input(Model& model) { return Sketch::input(model, "x", {kHeads, kDim}); }
  std::vector<float> run(const Sketch::Describe& describe) {
    return sketch.run(describe, GetParam(), kRows);
  }

  Sketch sketch;
  Doubles x = exact(sketch.add_random("x", {kRows, kHeads* kDim}, 4));
};

TEST_P(RowOps, Norms) {
  const auto weight = sketch.add_random("weight", {kDim});
  const auto bias = sketch.add_random("bias", {kDim});
  for (const std::string kind : {"rms", "layer"}) {
    const auto found = run([&](Model& model) {
      return norm(input(model),
                  {kind, 0.5, Sketch::weight(model, "weight"), Sketch::weight(model, "bias")});
    });
    const Doubles expected = oracle::map(
        oracle::normalized(x, kDim, 0.5, kind == "layer"),
        [&](double value, size_t i) { return value * weight[i % kDim] + bias[i % kDim]; });
    EXPECT_TRUE(close(found, expected, 1e-5)) << kind;
  }
}

TEST_P(RowOps, UnitLength) {
  const auto found = run([](Model& model) { return norm(input(model), {"l2", 0.5 * kDim}); });
  const Doubles expected =
      oracle::map(oracle::normalized(x, kDim, 0.5, false),
                  [](double value, size_t) { return value / std::sqrt(kDim); });
  EXPECT_TRUE(close(found, expected, 1e-5));
}

TEST_P(RowOps, AffineClampsFirst) {
  const auto found = run([](Model& model) { return affine(input(model), {-2, 3, 0.7, 1}); });
  EXPECT_TRUE(close(
      found, oracle::map(x, [](double v, size_t) { return 0.7 * std::clamp(v, -2.0, 3.0) + 1; }),
      1e-6));
}

TEST_P(RowOps, UnaryFunctions) {
  const std::map<std::string, double (*)(double)> functions = {
      {"silu", [](double v) { return v / (1 + std::exp(-v)); }},
      {"gelu", [](double v) { return v * std::erfc(-v / std::numbers::sqrt2) / 2; }},
      {"gelu_tanh",
       [](double v) {
         return v * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (v + 0.044715 * v * v * v))) /
                2;
       }},
      {"softplus", [](double v) { return std::max(v, 0.0) + std::log1p(std::exp(-std::abs(v))); }},
      {"relu", [](double v) { return std::max(v, 0.0); }},
      {"sigmoid", [](double v) { return 1 / (1 + std::exp(-v)); }},
      {"tanh", [](double v) { return std::tanh(v); }},
  };
  const std::vector<float> huge = {-1e30F, -200, -88, 0, 88, 200, 1e30F};
  sketch.add_floats("huge", {1, huge.size()}, huge);
  for (const auto& [name, function] : functions) {
    const auto found = run([&, name = name](Model& model) {
      Sketch::weight(model, "huge");
      return unary(name, input(model));
    });
    EXPECT_TRUE(close(
        found, oracle::map(x, [function = function](double v, size_t) { return function(v); }),
        2e-6))
        << name;

    const auto ends = sketch.run(
        [&, name = name](Model& model) {
          Sketch::weight(model, "x");
          return unary(name, Sketch::input(model, "huge"));
        },
        GetParam(), 1);
    for (size_t i = 0; i < huge.size(); ++i) {
      const double expected = function(huge[i]);
      EXPECT_NEAR(ends[i], expected, 1e-6 * (1 + std::abs(expected))) << name << " of " << huge[i];
    }
  }
}

TEST_P(RowOps, BinaryOpsRepeatTheSecondInput) {
  const auto vector = sketch.add_random("vector", {kDim});
  const auto scalar = sketch.add_random("scalar", {kRows, 1});
  const auto found = run([](Model& model) {
    const Value value = input(model);
    return (value + Sketch::weight(model, "vector")) * Sketch::input(model, "scalar") * value;
  });
  const Doubles expected = oracle::map(x, [&](double value, size_t i) {
    return (value + vector[i % kDim]) * scalar[i / (kHeads * kDim)] * value;
  });
  EXPECT_TRUE(close(found, expected, 1e-5));
}

TEST_P(RowOps, SliceTakesPartOfEachHead) {
  Doubles expected;
  for (size_t i = 0; i < x.size(); ++i) {
    if (i % kDim >= 5 && i % kDim < 25) expected.push_back(x[i]);
  }
  EXPECT_TRUE(close(run([](Model& model) { return slice(input(model), 5, 20); }), expected, 0));
}

TEST_P(RowOps, RopeTurnsPartOfEachHead) {
  constexpr size_t kPairs = 19;
  for (const bool adjacent : {false, true}) {
    Rope rope{.magnitude = 1.25, .adjacent_pairs = adjacent};
    for (size_t pair = 0; pair < kPairs; ++pair) rope.frequencies.push_back(std::pow(0.7, pair));
    Doubles expected = x;
    for (size_t head = 0; head < kRows * kHeads; ++head) {
      const size_t position = head / kHeads;
      for (size_t pair = 0; pair < kPairs; ++pair) {
        const double angle = static_cast<double>(position) * rope.frequencies[pair];
        const size_t a = head * kDim + (adjacent ? 2 * pair : pair);
        const size_t b = a + (adjacent ? 1 : kPairs);
        expected[a] = 1.25 * (x[a] * std::cos(angle) - x[b] * std::sin(angle));
        expected[b] = 1.25 * (x[b] * std::cos(angle) + x[a] * std::sin(angle));
      }
    }
    EXPECT_TRUE(
        close(run([&](Model& model) { return rotate(input(model), rope); }), expected, 1e-5));
  }
}

Value rotated(const Value& x, size_t block, const Numbers& negated, bool inverse) {
  return x.model->add(
      "hadamard", {{"x", x}, {"block", block}, {"negated", negated}, {"inverse", inverse, false}});
}

TEST_P(RowOps, HadamardIsItsMatrixForAnyBlockAndItsInverseUndoesIt) {
  for (const size_t block : {1, 2, 4, 8, 16, 32, 1024}) {
    Sketch wide;
    const size_t width = 3 * block;
    const Doubles values = exact(wide.add_random("x", {2, 2 * width}));
    Numbers negated(divide_up(width, 32));
    for (double& word : negated) word = static_cast<double>(wide.random());
    const Doubles expected = oracle::map(values, [&](double, size_t i) {
      double sum = 0;
      for (size_t j = i - i % block; j < i - i % block + block; ++j) {
        const uint32_t sign = static_cast<uint32_t>(negated[j % width / 32]) >> (j % width % 32);
        sum += (std::popcount(i & j & (block - 1)) + sign) % 2 == 0 ? values[j] : -values[j];
      }
      return sum / std::sqrt(block);
    });
    const auto forth = [&](Model& model) {
      return rotated(Sketch::input(model, "x", {2, width}), block, negated, false);
    };
    const auto back = [&](Model& model) { return rotated(forth(model), block, negated, true); };
    EXPECT_TRUE(close(wide.run(forth, GetParam(), 2), expected, 1e-5)) << block;
    EXPECT_TRUE(close(wide.run(back, GetParam(), 2), values, 1e-5)) << block;
  }
}

INSTANTIATE_TEST_SUITE_P(Cpu, RowOps, testing::ValuesIn(kCpuBackends), test_name);

}  // namespace
}  // namespace tensai::test
