#include "host/inference/cluster/split.hpp"

#include <fmt/core.h>

#include <cmath>

#include "host/core/scheduler/pack_cache.hpp"

namespace tensai {
namespace {

// The index of the head's first node, or the count of nodes if there is no head.
size_t start_of_head(const Graph& graph) {
  size_t start = graph.nodes.size();
  for (; start > 0 && graph.nodes[start - 1].layer == graph.nodes.back().layer; --start) {
    const Node& node = graph.nodes[start - 1];
    if (node.result.kind != Kind::outputs || node.has("state")) return graph.nodes.size();
  }
  return start;
}

// By index: of the nodes before it. Embedding tables stay in the file.
std::vector<double> weight_bytes_before(const Graph& graph) {
  std::vector<double> sums{0};
  for (const Node& node : graph.nodes) {
    size_t bytes = 0;
    for (const Operand* input : node.inputs()) {
      if (input->kind == Kind::weight && !traits_of(node).lookup) {
        bytes += graph.weights.at(input->id).bytes();
      }
    }
    sums.push_back(sums.back() + static_cast<double>(bytes));
  }
  return sums;
}

// Numbers are rounded, since machines' maths libraries may differ in a double's last digit.
std::string setting_in(const Argument& argument) {
  std::string setting = argument.name;
  if (const auto* word = argument.get<std::string>()) setting += *word;
  if (const auto* numbers = argument.get<Numbers>()) {
    for (const double number : *numbers) setting += fmt::format(" {:.10g}", number);
  }
  return setting;
}

std::vector<size_t> possible_cuts(const Graph& graph, size_t end) {
  std::vector<size_t> last_user(graph.value_count);
  for (size_t index = 0; index < end; ++index) {
    for (const Operand* input : graph.nodes[index].inputs()) {
      if (input->kind == Kind::state) last_user[input->id] = index;
    }
  }
  std::vector<size_t> cuts{0};
  size_t bound_until = 0;
  for (size_t cut = 1; cut < end; ++cut) {
    const Node& before = graph.nodes[cut - 1];
    bound_until = std::max(bound_until, last_user[before.result.id]);
    if (cut > bound_until && before.layer != graph.nodes[cut].layer) cuts.push_back(cut);
  }
  cuts.push_back(end);
  return cuts;
}

}  // namespace

std::vector<size_t> split_layers(const Graph& graph, std::span<const size_t> free_bytes) {
  const size_t end = start_of_head(graph);
  const std::vector<double> before = weight_bytes_before(graph);
  const std::vector<size_t> possible = possible_cuts(graph, end);
  const double all_free = std::accumulate(free_bytes.begin(), free_bytes.end(), 0.0);
  std::vector<size_t> cuts;
  double target = before[end] - before.back();  // rank 0 has the head already
  for (const size_t free : free_bytes.first(free_bytes.size() - 1)) {
    target += before.back() * static_cast<double>(free) / all_free;
    cuts.push_back(
        std::ranges::min(possible, {}, [&](size_t cut) { return std::abs(before[cut] - target); }));
  }
  cuts.push_back(end);
  return cuts;
}

std::string fingerprint(const Graph& graph) {
  constexpr size_t kSampleBytes = 256;
  std::string facts;
  for (const Node& node : graph.nodes) {
    facts += node.op + shape_text(node.result.shape);
    for (const Operand* input : node.inputs()) facts += std::to_string(input->id) + input->encoding;
    for (const Argument& argument : node.arguments) facts += setting_in(argument);
  }
  for (const auto& [id, weight] : graph.weights) {
    const auto sample =
        weight.source->bytes.first(std::min(kSampleBytes, weight.source->bytes.size()));
    facts.append(reinterpret_cast<const char*>(sample.data()), sample.size());
  }
  // The system maps much more than the samples, which would count as this rank's memory.
  for (const Mapping& file : graph.checkpoint->files()) release_file_pages(file.bytes());
  return hash_of(facts);
}

}  // namespace tensai
