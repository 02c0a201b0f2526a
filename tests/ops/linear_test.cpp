#include "tests/ops/oracle.hpp"
#include "tests/runtime/sketch.hpp"

namespace tensai::test {
namespace {

using oracle::close;
using oracle::Doubles;
using oracle::exact;

// Blocks of random bytes, or of one byte, whose values are all of ordinary size.
std::string make_blocks(const Encoding& encoding, size_t count, std::mt19937& random,
                        int fill = -1) {
  std::string bytes;
  std::string block(encoding.block_bytes, '\0');
  std::vector<float> values(encoding.block_size);
  while (bytes.size() < encoding.bytes(count)) {
    for (char& byte : block) byte = static_cast<char>(fill < 0 ? random() : fill);
    // The scales are at one end.
    for (size_t i = 0; fill >= 0 && i < 4; ++i)
      block[i] = block[block.size() - 1 - i] = static_cast<char>(random());
    encoding.decode(block.data(), values.size(), values.data());
    const auto ordinary = [](float value) { return std::abs(value) < 8; };
    const auto visible = [](float value) { return std::abs(value) > 0.01; };
    if (std::ranges::all_of(values, ordinary) && std::ranges::any_of(values, visible))
      bytes += block;
  }
  return bytes;
}

Doubles add_matrix(Sketch& sketch, const std::string& name, const Encoding& encoding,
                   const Shape& shape, int fill = -1) {
  const std::string bytes = make_blocks(encoding, element_count(shape), sketch.random, fill);
  sketch.add_bytes(name, shape, encoding.name, bytes);
  std::vector<float> values(element_count(shape));
  encoding.decode(bytes.data(), values.size(), values.data());
  return exact(values);
}

// Values that any rounding to int8 keeps exactly, so that a product has no excuse for an error.
// Extreme rows have no zeros, and two in three of them have one sign.
Doubles add_integer_rows(Sketch& sketch, size_t rows, size_t width, bool extreme) {
  std::vector<float> values(rows * width);
  for (size_t i = 0; i < values.size(); ++i) {
    int code = static_cast<int>(extreme ? i / width % 3 : sketch.random() % 3) - 1;
    if (extreme && code == 0) code = sketch.random() % 2 == 0 ? 1 : -1;
    values[i] = std::ldexp(static_cast<float>(code), -static_cast<int>(i % width / 256 % 3));
  }
  sketch.add_floats("x", {rows, width}, values);
  return exact(values);
}

Value plain_product(Model& model) {
  return linear(Sketch::input(model, "x"), Sketch::weight(model, "w"));
}

class Linear : public OnBackend {};

TEST_P(Linear, EveryEncodingIsExactForAnyNumberOfRows) {
  for (const Encoding& encoding : kEncodings) {
    Sketch sketch;
    const size_t width = encoding.quantized() ? 1280 : 601;
    constexpr size_t kOutputs = 45;
    const Doubles x = add_integer_rows(sketch, 71, width, false);
    const Doubles expected =
        oracle::linear(x, add_matrix(sketch, "w", encoding, {kOutputs, width}), width);
    for (const size_t rows : {1, 2, 3, 4, 5, 6, 7, 13, 71}) {
      const Doubles first_rows(expected.data(), expected.data() + rows * kOutputs);
      EXPECT_TRUE(close(sketch.run(plain_product, GetParam(), rows), first_rows, 2e-5))
          << encoding.name << ", " << rows << " rows";
    }
  }
}

TEST_P(Linear, ExtremeWeightsAndActivationsDoNotSaturate) {
  for (const Encoding& encoding : kEncodings) {
    for (const int fill : {0x00, 0x7f, 0x80, 0xff}) {
      if (!encoding.quantized() || (fill == 0 && encoding.block_size > 32)) continue;
      Sketch sketch;
      const Doubles x = add_integer_rows(sketch, 66, 512, true);
      const Doubles weight = add_matrix(sketch, "w", encoding, {8, 512}, fill);
      EXPECT_TRUE(
          close(sketch.run(plain_product, GetParam(), 66), oracle::linear(x, weight, 512), 2e-5))
          << encoding.name << " filled with " << fill;
    }
  }
}

// A state's input is needed for all rows, unlike the result of `plain_product`.
TEST_P(Linear, OnlyTheOutputsOfQ6KGetAScaleForEachRun) {
  Sketch sketch;
  std::vector<float> x(size_t{70} * 256, 1);
  for (size_t row = 0; row < 70; ++row)
    std::fill_n(&x[row * 256], 32, row % 2 == 0 ? 1.0F : 300.0F);
  sketch.add_floats("x", {70, 256}, x);
  const Doubles expected =
      oracle::linear(exact(x), add_matrix(sketch, "w", *find_encoding("Q6_K"), {16, 256}), 256);
  EXPECT_TRUE(close(sketch.run(plain_product, GetParam(), 70), expected, 2e-5));

  const auto through_state = [](Model& model) {
    const Value heads = reshape(plain_product(model), {1, 16});
    return attend(heads, remember(heads, heads, 1));
  };
  const std::vector<float> coarse = sketch.run(through_state, GetParam(), 70);
  EXPECT_FALSE(close(coarse, expected, 1e-3));
  for (size_t first = 0; first < coarse.size(); first += 32) {
    EXPECT_TRUE(close({&coarse[first], 16}, {&expected[first], &expected[first] + 16}, 1e-3));
  }
}

TEST_P(Linear, RoundingActivationsCostsLittle) {
  for (const Encoding& encoding : kEncodings) {
    Sketch sketch;
    const Doubles x = exact(sketch.add_random("x", {9, 512}));
    const Doubles weight = add_matrix(sketch, "w", encoding, {40, 512});
    EXPECT_TRUE(
        close(sketch.run(plain_product, GetParam(), 9), oracle::linear(x, weight, 512), 0.06))
        << encoding.name;
  }
}

TEST_P(Linear, ActivationsThatAreNotFiniteReachTheResult) {
  Sketch sketch;
  std::vector<float> x(64);
  x[40] = NAN;
  sketch.add_floats("x", {2, 32}, x);
  add_matrix(sketch, "w", *find_encoding("Q8_0"), {1, 32});
  const std::vector<float> found = sketch.run(plain_product, GetParam(), 2);
  EXPECT_EQ(found[0], 0);
  EXPECT_TRUE(std::isnan(found[1]));
}

TEST_P(Linear, FloatsAreRoundedAtLoad) {
  Sketch sketch;
  const Doubles x = add_integer_rows(sketch, 5, 256, false);
  const Doubles expected = oracle::linear(x, exact(sketch.add_random("w", {70, 256})), 256);
  EXPECT_TRUE(close(sketch.run(plain_product, GetParam(), 5, Width::q8), expected, 0.03));
  EXPECT_TRUE(close(sketch.run(plain_product, GetParam(), 5, Width::q4), expected, 0.4));
  EXPECT_FALSE(close(sketch.run(plain_product, GetParam(), 5, Width::q4), expected, 0.03));
}

INSTANTIATE_TEST_SUITE_P(Cpu, Linear, testing::ValuesIn(kCpuBackends), test_name);
#ifdef __x86_64__
INSTANTIATE_TEST_SUITE_P(Ternary, Linear, testing::Values("cpu-ternary", "cpu-ternary-avx512"),
                         test_name);
#endif

class FusedLinear : public OnBackend {};

// The second form reads the gate twice, so that it cannot be fused away.
TEST_P(FusedLinear, GateBiasAndResidual) {
  constexpr size_t kRows = 110;
  constexpr size_t kWidth = 150;
  Sketch sketch;
  const auto add = [&](const char* name, const Shape& shape, float size) {
    return exact(sketch.add_random(name, shape, size));
  };
  const Doubles x = add("x", {kRows, kWidth}, 1);
  const Doubles gate =
      oracle::linear(x, add("gate", {kWidth, kWidth}, 0.1F), kWidth, add("gate_bias", {kWidth}, 1));
  const Doubles up =
      oracle::linear(x, add("up", {kWidth, kWidth}, 0.1F), kWidth, add("up_bias", {kWidth}, 1));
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
    EXPECT_TRUE(close(sketch.run(describe, GetParam(), kRows), expected, 2e-5)) << reuse_gate;
  }
}

INSTANTIATE_TEST_SUITE_P(Cpu, FusedLinear, testing::ValuesIn(kCpuBackends), test_name);
INSTANTIATE_TEST_SUITE_P(Blas, FusedLinear, testing::Values("blas"), test_name);

}  // namespace
}  // namespace tensai::test
