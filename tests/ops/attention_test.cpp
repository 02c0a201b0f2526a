#include "tests/ops/oracle.hpp"
#include "tests/runtime/sketch.hpp"

namespace tensai::test {
namespace {

using oracle::close;
using oracle::exact;

class Attention : public OnBackend {};

TEST_P(Attention, MatchesTheOracleAcrossPagesAndSplits) {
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
    EXPECT_TRUE(close(sketch.run(describe, GetParam(), kRows, Width::f32), expected, 2e-5))
        << shape.heads;
    EXPECT_TRUE(close(sketch.run(describe, GetParam(), kRows), expected, 5e-3)) << shape.heads;
  }
}

TEST_P(Attention, BothWaysWithAReachAndSinks) {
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
          Sketch::input(model, "v", {2, 20}), reach, {0.3, Sketch::weight(model, "sinks")});
    };
    const size_t side = reach == 0 ? kRows : reach;
    const auto expected =
        oracle::attention(queries, keys, values, {4, 2, 20, 20, side + 1, side}, 0.3, sinks);
    EXPECT_TRUE(close(sketch.run(describe, GetParam(), kRows, Width::f32), expected, 2e-5))
        << reach;
  }
}

INSTANTIATE_TEST_SUITE_P(Cpu, Attention, testing::ValuesIn(kCpuBackends), test_name);

}  // namespace
}  // namespace tensai::test
