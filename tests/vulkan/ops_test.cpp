// The suite that every backend passes, and the shapes at which this one changes its kernels.
#include <gmock/gmock.h>

#include <fstream>

#include "host/core/graph/op_rules.hpp"
#include "host/workbench/conformance/cases.hpp"
#include "host/workbench/conformance/matrices.hpp"
#include "host/workbench/conformance/self_test.hpp"
#include "tests/runtime/sketch.hpp"
#include "tests/vulkan/on_vulkan.hpp"

namespace tensai::test {
namespace {

using oracle::Doubles;
using oracle::exact;

class VulkanOps : public testing::Test {
 protected:
  // Without matrix units, the device is held to the CPU's bounds.
  static tensai_device table_to_try() {
    tensai_device table = *first_device_of("vulkan").table;
    const std::string revision = table.revision;
    if (!revision.ends_with("cooperative-matrix shaders used")) table.kind = TENSAI_DEVICE_PLAIN;
    return table;
  }

  tensai_device table = table_to_try();
  conformance::Trial trial{{"vulkan", &table}, first_device_of("cpu-generic")};
};

TEST_F(VulkanOps, EveryOpButEmbedRunsAsTheOracleDoes) {
  for (const conformance::Case& each : conformance::all_cases())
    EXPECT_NO_THROW(each.run(trial)) << each.name;
  std::set<std::string> expected = {"take_rows"};
  for (const OpRule& rule : op_rules()) expected.emplace(rule.op);
  expected.erase("embed");
  EXPECT_EQ(trial.ops(), expected);

  // The loader goes on without a layer that it cannot find.
  EXPECT_THAT(text(std::ifstream("/proc/self/maps").rdbuf()),
              testing::HasSubstr("libVkLayer_khronos_validation"))
      << "run this through ctest, with the validation layers installed";
}

TEST_F(VulkanOps, TheSelfTestPasses) {
  EXPECT_EQ(conformance::self_test(first_device_of("vulkan"), built_plugins(), {}), "");
}

// Wider than what a workgroup stages at once; then tall enough for large tiles, and more than one
// submit's work. An odd number of units leaves the last step half empty.
TEST_F(VulkanOps, LargeMatrices) {
  for (const auto& [name, outputs, width] :
       {std::tuple<const char*, size_t, size_t>{"Q4_0", 20, 8352},
        {"F16", 20, 4131},
        {"Q8_0", 8203, 96},
        {"F32", 8203, 7}}) {
    Sketch sketch;
    const Doubles x = add_integer_rows(sketch, 70, width, false);
    const Encoding& encoding = *find_encoding(name);
    const Doubles weight = add_matrix(sketch, "w", encoding, {outputs, width});
    EXPECT_NO_THROW(
        trial.expect(sketch, conformance::plain_matmul, oracle::linear(x, weight, width),
                     {.rows = 70, .share = trial.matmul_share(encoding), .label = name}));
  }
}

TEST_F(VulkanOps, ActivationsBeyondHalfPrecisionKeepTheirSize) {
  Sketch sketch;
  const Doubles x = exact(sketch.add_random("x", {20, 96}, 1e7F));
  const Doubles weight = add_matrix(sketch, "w", *find_encoding("Q8_0"), {9, 96});
  EXPECT_NO_THROW(trial.expect(sketch, conformance::plain_matmul, oracle::linear(x, weight, 96),
                               {.rows = 20, .share = 0.06}));
}

TEST_F(VulkanOps, ActivationsThatAreNotFiniteReachTheResult) {
  for (const size_t rows : {2, 20}) {
    Sketch sketch;
    std::vector<float> x(rows * 32);
    x[40] = NAN;
    sketch.add_floats("x", {rows, 32}, x);
    add_matrix(sketch, "w", *find_encoding("Q8_0"), {1, 32});
    const std::vector<float> found = sketch.run(conformance::plain_matmul, "vulkan", rows);
    EXPECT_EQ(found[0], 0);
    EXPECT_TRUE(std::isnan(found[1]));
  }
}

TEST_F(VulkanOps, AttentionWithLargeHeads) {
  constexpr size_t kRows = 140;
  for (const size_t dim : {256, 512}) {
    Sketch sketch;
    const Doubles queries = exact(sketch.add_random("q", {kRows, 2 * dim}));
    const Doubles keys = exact(sketch.add_random("k", {kRows, dim}));
    const Doubles values = exact(sketch.add_random("v", {kRows, dim}));
    const auto describe = [&](Model& model) {
      const Value state =
          remember(Sketch::input(model, "k", {1, dim}), Sketch::input(model, "v", {1, dim}));
      return attend(Sketch::input(model, "q", {2, dim}), state, {.scale = 0.05});
    };
    EXPECT_NO_THROW(trial.expect(sketch, describe,
                                 oracle::attention(queries, keys, values, {2, 1, dim, dim}, 0.05),
                                 {.rows = kRows, .share = 0.01, .label = text(dim)}));
  }
}

TEST_F(VulkanOps, OnlyCandidatesForTheTopComeBack) {
  constexpr size_t kRows = 3;
  constexpr size_t kWidth = 2 * 4096 + 2;
  Sketch sketch;
  // Few values, so that there are ties at every place.
  std::vector<float> x(kRows * kWidth);
  for (float& value : x) value = static_cast<float>(sketch.random() % 2000) - 3000;
  x[kWidth - 1] = 7;
  sketch.add_floats("x", {kRows, kWidth}, x);
  const auto describe = [](Model& model) { return Sketch::input(model, "x") * 2; };
  Engine engine(sketch.plan(describe, "vulkan"), {.threads = 1});
  const std::vector<Token> tokens = {0, 1, 2};
  for (const size_t top : {1, 7}) {
    Sequence sequence = engine.start();
    const Logits logits =
        engine.step({.sequence = &sequence, .tokens = tokens, .outputs = 2, .top = top});
    for (size_t row = 0; row < 2; ++row) {
      const std::span own(&x[(1 + row) * kWidth], kWidth);
      std::vector<size_t> order(kWidth);
      std::iota(order.begin(), order.end(), 0);
      std::ranges::sort(order, {}, [&](size_t column) { return std::pair(-own[column], column); });
      for (const size_t column : std::span(order).first(top))
        EXPECT_EQ(logits[row][column], 2 * own[column]) << column;
      EXPECT_GE(std::ranges::count(logits[row], -INFINITY), kWidth - 3 * top);
    }
  }
}

TEST_F(VulkanOps, PackedWeightsAreAboutAsLargeAsStoredOnes) {
  const DeviceHandle device = first_device_of("vulkan");
  for (const Encoding& encoding : kEncodings) {
    const Operand weight{1, Kind::weight, {64, 4096}, std::string(encoding.name)};
    const Node node{"linear", 0, {{"x", Operand{0, Kind::tokens, {4096}}}, {"weight", weight}}};
    const tensai_layout layout = device.layout(node, weight);
    const size_t stored = layout.group_rows * encoding.bytes(weight.width());
    const bool is_tiny = 8 * encoding.block_bytes < 2 * encoding.block_size;
    EXPECT_LE(100 * layout.group_bytes, (is_tiny ? 125 : 107) * stored) << encoding.name;
  }
}

}  // namespace
}  // namespace tensai::test
