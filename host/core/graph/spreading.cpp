#include "host/core/graph/spreading.hpp"

#include <algorithm>
#include <utility>

namespace tensai {
namespace {

// Longer runs gave all-MiniLM-L6-v2 no better vectors.
constexpr size_t kRun = 16;
constexpr float kUnitScale = 0.25F;

}  // namespace

void spread_outliers(Graph& graph) {
  if (graph.causal) return;
  std::map<uint32_t, uint32_t> rotated;  // products of one input share its rotation
  for (Node& node : std::exchange(graph.nodes, {})) {
    Weight* weight = node.op == "linear" ? &graph.weights.at(node.input("weight").id) : nullptr;
    if (weight != nullptr && weight->is_rounded_on_load()) {
      weight->spread = true;
      auto& x = std::get<Operand>(std::ranges::find(node.arguments, "x", &Argument::name)->content);
      const auto [entry, is_new] = rotated.try_emplace(x.id, graph.value_count);
      if (is_new) {
        const Operand result{graph.value_count++, x.kind, x.shape};
        graph.nodes.push_back(
            {"hadamard", node.layer, {{"x", x}, {"block", Numbers{kRun}}}, result});
      }
      x.id = entry->second;
    }
    graph.nodes.push_back(std::move(node));
  }
}

void spread_row(std::span<float> row) {
  for (size_t first = 0; first < row.size(); first += kRun) {
    const std::span<float, kRun> run = row.subspan(first).first<kRun>();
#pragma GCC unroll 4
    for (size_t distance = 1; distance < kRun; distance *= 2) {
#pragma GCC unroll 16
      for (size_t low = 0; low < kRun; ++low) {
        if ((low & distance) != 0) continue;
        const float difference = run[low] - run[low + distance];
        run[low] += std::exchange(run[low + distance], difference);
      }
    }
    for (float& value : run) value *= kUnitScale;
  }
}

}  // namespace tensai
