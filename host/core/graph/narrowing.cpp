#include "host/core/graph/narrowing.hpp"

#include <ranges>

namespace tensai {
namespace {

// By value id: whether it is computed row by row and no reader needs more than the wanted rows.
std::vector<bool> find_narrow_values(const Graph& graph) {
  std::vector<bool> needed_whole(graph.value_count);
  std::vector<bool> narrow(graph.value_count);
  for (const Node& node : std::views::reverse(graph.nodes)) {
    narrow[node.result.id] = traits_of(node).row_wise && !needed_whole[node.result.id];
    if (narrow[node.result.id]) continue;
    for (const Operand* input : node.inputs()) needed_whole[input->id] = true;
  }
  return narrow;
}

}  // namespace

void drop_unused_nodes(Graph& graph) {
  std::vector<bool> used(graph.value_count);
  used[graph.output.id] = true;
  for (const Operand& value : graph.exposed) used[value.id] = true;
  for (const Node& node : std::views::reverse(graph.nodes)) {
    if (node.result.kind == Kind::none) used[node.result.id] = used[node.input("state").id];
    if (!used[node.result.id]) continue;
    for (const Operand* input : node.inputs()) used[input->id] = true;
  }
  std::erase_if(graph.nodes, [&](const Node& node) { return !used[node.result.id]; });
  std::erase_if(graph.weights, [&](const auto& entry) { return !used[entry.first]; });
  std::erase_if(graph.inputs, [&](const auto& entry) { return !used[entry.second.id]; });
}

void narrow_to_outputs(Graph& graph) {
  const std::vector<bool> narrow = find_narrow_values(graph);
  std::vector<Node> nodes;
  std::map<uint32_t, uint32_t> taken;
  const auto make_narrow = [&](Operand& operand, uint32_t layer) {
    if (!narrow[operand.id]) {
      const auto [entry, is_new] = taken.try_emplace(operand.id, graph.value_count);
      if (is_new) {
        const Operand result{graph.value_count++, Kind::outputs, operand.shape};
        nodes.push_back({"take_rows", layer, {{"x", operand}}, result});
      }
      operand.id = entry->second;
    }
    operand.kind = Kind::outputs;
  };

  for (Node& node : graph.nodes) {
    if (narrow[node.result.id]) {
      for (Argument& argument : node.arguments) {
        auto* input = std::get_if<Operand>(&argument.content);
        if (input != nullptr && input->is_activation()) make_narrow(*input, node.layer);
      }
      node.result.kind = Kind::outputs;
    }
    nodes.push_back(std::move(node));
  }
  make_narrow(graph.output, nodes.back().layer);
  graph.nodes = std::move(nodes);
}

}  // namespace tensai
