#include "host/workbench/conformance/matrices.hpp"
#include "tests/ops/oracle.hpp"
#include "tests/ops/ternary_backends.hpp"
#include "tests/runtime/sketch.hpp"

namespace tensai::test {
namespace {

using conformance::add_integer_rows;
using conformance::add_matrix;
using conformance::plain_matmul;
using oracle::close;
using oracle::Doubles;
using oracle::exact;

class Linear : public OnBackend {};

// A state's input is needed for all rows, unlike the result of `plain_matmul`.
TEST_P(Linear, OnlyTheOutputsOfQ6KGetAScaleForEachRun) {
  Sketch sketch;
  std::vector<float> x(size_t{70} * 256, 1);
  for (size_t row = 0; row < 70; ++row)
    std::fill_n(&x[row * 256], 32, row % 2 == 0 ? 1.0F : 300.0F);
  sketch.add_floats("x", {70, 256}, x);
  const Doubles expected =
      oracle::linear(exact(x), add_matrix(sketch, "w", *find_encoding("Q6_K"), {16, 256}), 256);
  EXPECT_TRUE(close(sketch.run(plain_matmul, GetParam(), 70), expected, 2e-5));

  const auto through_state = [](Model& model) {
    const Value heads = reshape(plain_matmul(model), {1, 16});
    return attend(heads, remember(heads, heads, 1));
  };
  const std::vector<float> coarse = sketch.run(through_state, GetParam(), 70);
  EXPECT_FALSE(close(coarse, expected, 1e-3));
  for (size_t first = 0; first < coarse.size(); first += 32) {
    EXPECT_TRUE(close({&coarse[first], 16}, {&expected[first], &expected[first] + 16}, 1e-3));
  }
}

// One row, a few, and enough for the weights to be unpacked each take another tile.
TEST_P(Linear, EveryEncodingGivesARowTheSameBitsInAnyCompany) {
  for (const Encoding& encoding : kEncodings) {
    Sketch sketch;
    sketch.add_random("x", {90, 512});
    add_matrix(sketch, "w", encoding, {33, 512});
    const std::vector<float> all = sketch.run(plain_matmul, GetParam(), 90);
    for (const size_t rows : {1, 2, 13}) {
      EXPECT_TRUE(same_bits(sketch.run(plain_matmul, GetParam(), rows), {all.data(), rows * 33}))
          << encoding.name << ", " << rows << " rows";
    }
  }
}

TEST_P(Linear, ActivationsThatAreNotFiniteReachTheResult) {
  Sketch sketch;
  std::vector<float> x(64);
  x[40] = NAN;
  sketch.add_floats("x", {2, 32}, x);
  add_matrix(sketch, "w", *find_encoding("Q8_0"), {1, 32});
  const std::vector<float> found = sketch.run(plain_matmul, GetParam(), 2);
  EXPECT_EQ(found[0], 0);
  EXPECT_TRUE(std::isnan(found[1]));
}

TEST_P(Linear, FloatsAreRoundedAtLoad) {
  Sketch sketch;
  const Doubles x = add_integer_rows(sketch, 5, 256, false);
  const Doubles expected = oracle::linear(x, exact(sketch.add_random("w", {70, 256})), 256);
  EXPECT_TRUE(close(sketch.run(plain_matmul, GetParam(), 5, Precision::q8), expected, 0.03));
  EXPECT_TRUE(close(sketch.run(plain_matmul, GetParam(), 5, Precision::q4), expected, 0.4));
  EXPECT_FALSE(close(sketch.run(plain_matmul, GetParam(), 5, Precision::q4), expected, 0.03));
}

INSTANTIATE_TEST_SUITE_P(Cpu, Linear, testing::ValuesIn(kCpuBackends), test_name);
#ifdef __x86_64__
INSTANTIATE_TEST_SUITE_P(Ternary, Linear, testing::ValuesIn(kTernaryBackends), test_name);
#endif

}  // namespace
}  // namespace tensai::test
