#include "host/workbench/quantize/graph_difference.hpp"

#include <fmt/core.h>

namespace tensai {
namespace {

bool are_close(double left, double right) {
  return left == right || std::fabs(left - right) <= 1e-5 * std::fabs(left) + 1e-20;
}

bool are_alike(const Argument& left, const Argument& right) {
  if (left.name != right.name || left.content.index() != right.content.index()) return false;
  if (const auto* operand = left.get<Operand>()) {
    return operand->shape == right.get<Operand>()->shape;
  }
  if (const auto* numbers = left.get<Numbers>()) {
    return std::ranges::equal(*numbers, *right.get<Numbers>(), are_close);
  }
  return left.absent() || *left.get<std::string>() == *right.get<std::string>();
}

// The name of an argument of `node` that `other` does not have alike.
std::optional<std::string> find_unmatched(const Node& node, const Node& other) {
  for (const Argument& argument : node.arguments) {
    // These make up for the order of a weight's rows.
    if (argument.name == "adjacent_pairs" || argument.name == "tiled_heads") continue;
    if (std::ranges::none_of(other.arguments, std::bind_front(are_alike, argument))) {
      return argument.name;
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> find_difference(const Graph& original, const Graph& converted) {
  if (original.nodes.size() != converted.nodes.size()) return "sequence of operations";
  for (size_t index = 0; index < original.nodes.size(); ++index) {
    const Node& left = original.nodes[index];
    const Node& right = converted.nodes[index];
    auto name = find_unmatched(left, right);
    if (!name) name = find_unmatched(right, left);
    if (name || left.op != right.op) {
      return fmt::format("{} {} in layer {}", left.op, name.value_or("op"), left.layer);
    }
  }
  return std::nullopt;
}

}  // namespace tensai
