// For a backend that fuses nodes: who makes and who reads each value of a region, and what can be
// folded into a matmul.
#pragma once

#include <map>

#include "tensai/op_traits.hpp"

namespace tensai {

class RegionGraph {
 public:
  RegionGraph() = default;
  // The nodes must outlive it. `escapes(activation)` is as in `Program`.
  template <class Escapes>
  RegionGraph(std::span<const Node> nodes, Escapes escapes) {
    for (const Node& node : nodes) {
      for (const Operand* input : node.inputs()) readers_[input->id].push_back(&node);
      if (!node.result.is_activation()) continue;
      producers_[node.result.id] = &node;
      if (escapes(node.result)) readers_[node.result.id].push_back(nullptr);
    }
  }

  // Null for a value from outside the region.
  const Node* producer(const Operand& value) const {
    const auto found = producers_.find(value.id);
    return found == producers_.end() ? nullptr : found->second;
  }
  // Once for each use, with null for what lies outside the region.
  std::span<const Node* const> readers(const Operand& value) const {
    const auto found = readers_.find(value.id);
    return found == readers_.end() ? std::span<const Node* const>() : found->second;
  }
  // The one node that reads a value, if it has that op. The value then need not be stored.
  const Node* only_reader(const Operand& value, std::string_view op) const {
    const auto all = readers(value);
    return all.size() == 1 && all[0] != nullptr && all[0]->op == op ? all[0] : nullptr;
  }

  // Matmuls that an activation follows come first, to take their partners with them.
  void put_gates_first(std::span<const Node*> matmuls) const {
    std::ranges::stable_partition(
        matmuls, [&](const Node* node) { return only_reader(node->result, "unary") != nullptr; });
  }

 private:
  std::map<uint32_t, const Node*> producers_;
  std::map<uint32_t, std::vector<const Node*>> readers_;
};

inline const Operand& other_input(const Node& binary, const Operand& own) {
  return binary.input(binary.input("a").id == own.id ? "b" : "a");
}

// combination(activation(matmul) * partner, operand), of which all but the matmul may be absent.
struct FusedMatmul {
  std::vector<const Node*> nodes;  // the matmul first, and last the one whose result is stored
  const Node* activation = nullptr;
  const Node* partner = nullptr;  // a matmul of the same input
  const Node* combination = nullptr;
  const Operand* operand = nullptr;  // an activation of the result's size

  const Operand& result() const { return nodes.back()->result; }
};

// The backend says what it can do: `can_pair(partner)` and `can_combine(binary, operand)`.
template <class CanPair, class CanCombine>
FusedMatmul fuse_matmul(const RegionGraph& graph, const Node& matmul, CanPair can_pair,
                        CanCombine can_combine) {
  FusedMatmul fused{{&matmul}};
  // One that repeats neither input.
  const auto next_binary = [&]() -> const Node* {
    const Node* binary = graph.only_reader(fused.result(), "binary");
    const auto is_whole = [&](const Operand* input) {
      return input->is_activation() && input->size() == matmul.result.size();
    };
    return binary != nullptr && std::ranges::all_of(binary->inputs(), is_whole) ? binary : nullptr;
  };
  fused.activation = graph.only_reader(matmul.result, "unary");
  if (fused.activation != nullptr) fused.nodes.push_back(fused.activation);

  if (const Node* gate = next_binary();
      fused.activation != nullptr && gate != nullptr && gate->word("function") == "multiply") {
    const Node* partner = graph.producer(other_input(*gate, fused.result()));
    if (partner != nullptr && partner->op == matmul.op &&
        partner->input("x").id == matmul.input("x").id &&
        graph.readers(partner->result).size() == 1 && can_pair(*partner)) {
      fused.partner = partner;
      fused.nodes.push_back(partner);
      fused.nodes.push_back(gate);
    }
  }
  if (const Node* binary = next_binary()) {
    if (const Operand& operand = other_input(*binary, fused.result());
        can_combine(*binary, operand)) {
      fused.combination = binary;
      fused.operand = &operand;
      fused.nodes.push_back(binary);
    }
  }
  return fused;
}

}  // namespace tensai
