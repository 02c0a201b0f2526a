#include "host/scheduler/placement.hpp"

#include <fmt/format.h>

#include <set>

#include "host/support/fail.hpp"

namespace tensai {
namespace {

// A device must have room for this much state, however long the context may grow.
constexpr size_t kPlannedTokens = 8192;

using NodeSet = std::vector<size_t>;

size_t memory_for(const Node& node, const Weight& weight, const tensai_layout& layout) {
  if (layout.group_rows == 0) {
    // Other weights are copied, to align them.
    const bool large = node.op == "embed" || (node.op == "linear" && weight.shape.size() > 1);
    return weight.is_stored() && large ? 0 : weight.bytes();
  }
  const size_t height = weight.shape[weight.shape.size() - 2];
  return weight.row_count() / height * divide_up(height, layout.group_rows) * layout.group_bytes;
}

class Placer {
 public:
  Placer(const Graph& graph, DeviceOrder& order, size_t context)
      : graph_(graph),
        order_(order),
        planned_pages_(divide_up(std::min(context, kPlannedTokens), TENSAI_PAGE_TOKENS)) {
    placement_.node_devices.assign(graph.nodes.size(), kUnplaced);
    for (size_t index = 0; index < graph.nodes.size(); ++index) {
      const Node& node = graph.nodes[index];
      layers_[node.layer].push_back(index);
      for (const Operand* input : node.inputs()) {
        if (input->kind == Kind::state) state_users_[input->id].push_back(index);
      }
    }
  }

  Placement run() && {
    for (const auto& [layer, nodes] : layers_) {
      passed_over_.clear();
      place_on_own_memory(nodes);
      const auto refusals = passed_over_;
      for (const size_t node : nodes) place_in_host_memory(node);
      // A specialist in host memory is not worth a mention where it has nothing to do.
      std::erase_if(passed_over_, [&, &nodes = nodes](const auto& entry) {
        return !refusals.contains(entry.first) && !runs_any(entry.first, nodes);
      });
      record(layer, nodes);
    }
    return std::move(placement_);
  }

 private:
  static constexpr size_t kUnplaced = SIZE_MAX;

  NodeSet with_state_users(size_t node) {
    NodeSet nodes = state_users_[graph_.nodes[node].result.id];
    nodes.insert(nodes.begin(), node);
    return nodes;
  }

  bool claims_all(const DeviceHandle& device, const NodeSet& nodes) {
    const auto declined = std::ranges::find_if(
        nodes, [&](size_t node) { return !device.claims(graph_.nodes[node]); });
    if (declined == nodes.end()) return true;
    passed_over_.try_emplace(device.backend, "declines " + graph_.nodes[*declined].op);
    return false;
  }

  bool runs_any(const std::string& backend, const NodeSet& nodes) const {
    return std::ranges::any_of(nodes, [&](size_t node) {
      return placement_.devices[placement_.node_devices[node]].backend == backend;
    });
  }

  void assign(const NodeSet& nodes, const DeviceHandle& device) {
    auto& used = placement_.devices;
    const size_t index = std::ranges::find(used, device.table, &DeviceHandle::table) - used.begin();
    if (index == used.size()) used.push_back(device);
    for (const size_t node : nodes) placement_.node_devices[node] = index;
  }

  size_t memory_on(const DeviceHandle& device, const NodeSet& nodes) const {
    size_t bytes = 0;
    for (const size_t index : nodes) {
      const Node& node = graph_.nodes[index];
      if (node.result.kind == Kind::state) bytes += planned_pages_ * device.page_bytes(node);
      for (const Operand* input : node.inputs()) {
        if (input->kind != Kind::weight) continue;
        const Weight& weight = graph_.weights.at(input->id);
        bytes += std::max(weight.bytes(), memory_for(node, weight, device.layout(node, *input)));
      }
    }
    return bytes;
  }

  // Only devices ahead of the first one in host memory are candidates.
  void place_on_own_memory(const NodeSet& layer) {
    NodeSet nodes;
    for (const size_t node : layer) {
      // Embedding tables stay in the file.
      if (placement_.node_devices[node] != kUnplaced || graph_.nodes[node].op == "embed") continue;
      std::ranges::copy(with_state_users(node), std::back_inserter(nodes));
    }
    const DeviceHandle* device = nullptr;
    for (size_t index = 0; (device = order_.at(index)) && device->has_own_memory(); ++index) {
      if (!claims_all(*device, nodes)) continue;
      const size_t total = taken_[device->table] + memory_on(*device, nodes);
      if (total <= device->table->memory_bytes) {
        taken_[device->table] = total;
        assign(nodes, *device);
        return;
      }
      passed_over_.try_emplace(device->backend, "is full");
    }
  }

  void place_in_host_memory(size_t node) {
    if (placement_.node_devices[node] != kUnplaced) return;
    const NodeSet nodes = with_state_users(node);
    for (size_t index = 0; const DeviceHandle* device = order_.at(index); ++index) {
      if (device->has_own_memory() || !claims_all(*device, nodes)) continue;
      assign(nodes, *device);
      return;
    }
    fail("no backend runs {} in layer {}; `tensai-host plugins` lists the backends",
         graph_.nodes[node].op, graph_.nodes[node].layer);
  }

  void record(uint32_t number, const NodeSet& nodes) {
    PlacedLayer layer{.layer = number};
    for (const size_t index : nodes) {
      const Node& node = graph_.nodes[index];
      const size_t device = placement_.node_devices[index];
      const DeviceHandle& handle = placement_.devices[device];
      if (std::ranges::count(layer.devices, device) == 0) layer.devices.push_back(device);
      if (node.result.kind == Kind::state) {
        placement_.states.push_back({index, device, handle.page_bytes(node)});
        layer.page_bytes += placement_.states.back().page_bytes;
      }
      for (const Operand* input : node.inputs()) {
        if (input->kind != Kind::weight || !recorded_.emplace(input->id, device).second) continue;
        const tensai_layout layout = handle.layout(node, *input);
        const size_t bytes = memory_for(node, graph_.weights.at(input->id), layout);
        placement_.weights.push_back({input->id, device, layout, bytes});
        layer.weight_bytes += bytes;
      }
    }
    std::vector<std::string> reasons;
    reasons.reserve(passed_over_.size());
    for (const auto& [backend, why] : passed_over_) reasons.push_back(text(backend, " ", why));
    layer.reason = reasons.empty() ? "first in order" : fmt::to_string(fmt::join(reasons, "; "));
    placement_.layers.push_back(std::move(layer));
  }

  const Graph& graph_;
  DeviceOrder& order_;
  size_t planned_pages_;
  std::map<uint32_t, NodeSet> layers_;
  std::map<uint32_t, NodeSet> state_users_;
  std::map<const tensai_device*, size_t> taken_;
  std::map<std::string, std::string> passed_over_;
  std::set<std::pair<uint32_t, size_t>> recorded_;
  Placement placement_;
};

}  // namespace

size_t Placement::weight_bytes() const {
  size_t bytes = 0;
  for (const PlacedLayer& layer : layers) bytes += layer.weight_bytes;
  return bytes;
}

size_t Placement::page_bytes() const {
  size_t bytes = 0;
  for (const PlacedLayer& layer : layers) bytes += layer.page_bytes;
  return bytes;
}

std::string Placement::backends() const {
  std::string names;
  for (const DeviceHandle& device : devices) names += (names.empty() ? "" : "+") + device.backend;
  return names;
}

bool Placement::batch_invariant() const {
  return std::ranges::all_of(
      devices, [](const DeviceHandle& device) { return device.table->batch_invariant != 0; });
}

Placement place(const Graph& graph, DeviceOrder& order, size_t context) {
  return Placer(graph, order, context).run();
}

}  // namespace tensai
