#include "host/core/graph/balancing.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <ranges>

namespace tensai {
namespace {

size_t count_readers(const Graph& graph, const Operand& value) {
  size_t readers = graph.output.id == value.id ? 1 : 0;
  for (const Node& node : graph.nodes)
    readers += std::ranges::count(node.inputs(), value.id, &Operand::id);
  return readers;
}

// The root of how far each gain exceeds the median. Empty if none does by much.
std::vector<float> factors_for(const Weight& gain) {
  constexpr float kOutlier = 4;
  std::vector<std::byte> scratch;
  std::vector<float> sizes(gain.width());
  std::memcpy(sizes.data(), gain.rows(0, 1, scratch).data(), gain.row_bytes());
  for (float& size : sizes) size = std::abs(size);
  if (!std::ranges::all_of(sizes, [](float size) { return std::isfinite(size); })) return {};
  std::vector<float> sorted = sizes;
  std::ranges::sort(sorted);
  const float median = sorted[sorted.size() / 2];
  if (median == 0 || sorted.back() < kOutlier * median) return {};
  for (float& size : sizes) size = std::sqrt(std::max(size / median, 1.0F));
  return sizes;
}

}  // namespace

void balance_output_head(Graph& graph) {
  const auto backwards = std::views::reverse(graph.nodes);
  const auto head = std::ranges::find_if(backwards, is_matmul);
  if (!graph.causal || head == backwards.end()) return;
  Weight& matrix = graph.weights.at(head->input("weight").id);
  const uint32_t input = head->input("x").id;
  const auto norm = std::ranges::find(backwards, input, [](auto& node) { return node.result.id; });
  if (!matrix.is_rounded_on_load() || norm == backwards.end() || norm->op != "norm" ||
      !norm->has("weight") || norm->input("weight").size() != matrix.width()) {
    return;
  }
  std::vector<Operand> vectors{norm->input("weight")};
  if (norm->has("bias")) vectors.push_back(norm->input("bias"));
  const auto is_shared = [&](const Operand& value) { return count_readers(graph, value) != 1; };
  if (std::ranges::any_of(vectors, is_shared) || is_shared(norm->result) ||
      is_shared(head->input("weight"))) {
    return;
  }
  std::vector<float> factors = matrix.column_factors = factors_for(graph.weights.at(vectors[0].id));
  for (float& factor : factors) factor = 1 / factor;
  for (const Operand& vector : vectors) graph.weights.at(vector.id).column_factors = factors;
}

}  // namespace tensai
