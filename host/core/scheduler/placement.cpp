#include "host/core/scheduler/placement.hpp"

#include <fmt/format.h>

#include <set>

#include "host/core/scheduler/device_memory.hpp"
#include "host/core/support/fail.hpp"

namespace tensai {
namespace {

using NodeSet = std::vector<size_t>;

size_t memory_for(const Node& node, const Operand& input, const Weight& weight,
                  const tensai_layout& layout) {
  if (layout.group_rows == 0) {
    // Other weights are copied, to align them.
    const bool large = traits_of(node).lookup || is_matrix_of(node, input);
    return weight.is_stored() && large ? 0 : weight.bytes();
  }
  const size_t height = weight.height();
  return weight.row_count() / height * divide_up(height, layout.group_rows) * layout.group_bytes;
}

class Placer {
 public:
  Placer(const Graph& graph, DeviceOrder& order, size_t context, const PlaceOptions& options,
         bool experts_last)
      : graph_(graph),
        order_(order),
        options_(options),
        demand_{context, std::min(context, options.chunk_rows)} {
    placement_.node_devices.assign(graph.nodes.size(), kUnplaced);
    std::set<uint32_t> expert_values;
    for (size_t index = 0; index < graph.nodes.size(); ++index) {
      const auto has_it = [&](const NodeRange& range) { return range.contains(index); };
      if (std::ranges::none_of(options.nodes, has_it)) continue;
      const Node& node = graph.nodes[index];
      const OpTraits traits = traits_of(node);
      bool in_experts = experts_last && traits.routed && traits.matmul;
      for (const Operand* input : node.inputs()) {
        if (input->kind == Kind::state) state_users_[input->id].push_back(index);
        in_experts |= expert_values.contains(input->id);
      }
      const bool joins_experts = traits.routed && !traits.matmul;
      if (in_experts && !joins_experts) expert_values.insert(node.result.id);
      Layer& layer = layers_[node.layer];
      layer.nodes.push_back(index);
      (in_experts ? layer.experts : layer.trunk).push_back(index);
    }
    for (const DeviceHandle* device : order.accelerators()) {
      if (options.gpu_layers == 0) break;
      rooms_.push_back({device, free_bytes(*device), state_scale(*device)});
    }
  }

  Placement run() && {
    size_t on_gpus = 0;
    for (auto& [number, layer] : layers_) {
      if (on_gpus < options_.gpu_layers) {
        layer.on_gpu = place_on_own_memory(layer.trunk, layer, "is full");
      } else if (!rooms_.empty()) {
        layer.passed_over["-gpu-layers"] = text("is ", options_.gpu_layers);
      }
      on_gpus += layer.on_gpu ? 1 : 0;
      place_in_host_memory(layer.trunk, layer);
    }
    for (auto& [number, layer] : layers_) {
      if (layer.on_gpu) place_on_own_memory(layer.experts, layer, "has no room for the experts");
      place_in_host_memory(layer.experts, layer);
      record(number, layer);
    }
    for (Room& room : rooms_) {
      if (room.taken.bytes() == 0) continue;
      room.taken.device = index_of(*room.device);
      room.taken.reservation = reserve(*room.device, room.taken.bytes());
      placement_.shares.push_back(room.taken);
    }
    placement_.unused = order_.unused();
    return std::move(placement_);
  }

 private:
  static constexpr size_t kUnplaced = SIZE_MAX;

  using Refusals = std::map<std::string, std::string>;

  struct Layer {
    NodeSet nodes;
    NodeSet trunk;    // all but the experts
    NodeSet experts;  // empty unless they are placed last
    bool on_gpu = false;
    Refusals passed_over;
  };

  // A device's own memory.
  struct Room {
    const DeviceHandle* device;
    size_t free;
    double state_scale;  // how many sequences' state it must hold
    DeviceShare taken{};
  };

  double state_scale(const DeviceHandle& device) const {
    if (options_.state_bytes == 0) return 1;
    size_t bytes = 1;
    for (const Node& node : graph_.nodes) {
      if (node.result.kind != Kind::state || !device.claims(node)) continue;
      bytes += demand_.pages(node) * device.page_bytes(node);
    }
    return static_cast<double>(options_.state_bytes) / static_cast<double>(bytes);
  }

  size_t pages_in(const Room& room, const Node& state) const {
    return 1 + static_cast<size_t>(room.state_scale * static_cast<double>(demand_.pages(state)));
  }

  NodeSet with_state_users(size_t node) {
    NodeSet nodes = state_users_[graph_.nodes[node].result.id];
    nodes.insert(nodes.begin(), node);
    return nodes;
  }

  bool claims_all(const DeviceHandle& device, const NodeSet& nodes, Refusals& refusals) const {
    const auto declined = std::ranges::find_if(
        nodes, [&](size_t node) { return !device.claims(graph_.nodes[node]); });
    if (declined == nodes.end()) return true;
    refusals.try_emplace(device.label(), "declines " + graph_.nodes[*declined].op);
    return false;
  }

  size_t index_of(const DeviceHandle& device) const {
    const auto& used = placement_.devices;
    return std::ranges::find(used, device.table, &DeviceHandle::table) - used.begin();
  }

  void assign(const NodeSet& nodes, const DeviceHandle& device) {
    const size_t index = index_of(device);
    if (index == placement_.devices.size()) placement_.devices.push_back(device);
    for (const size_t node : nodes) placement_.node_devices[node] = index;
  }

  // What the room would hold with these nodes too.
  DeviceShare share_with(const Room& room, const NodeSet& nodes) const {
    DeviceShare share = room.taken;
    size_t work_bytes = 0;
    for (const size_t index : nodes) {
      const Node& node = graph_.nodes[index];
      work_bytes += demand_.result_bytes(node);
      if (node.result.kind == Kind::state) {
        share.state_bytes += pages_in(room, node) * room.device->page_bytes(node);
      }
      for (const Operand* input : node.inputs()) {
        if (input->kind != Kind::weight) continue;
        const Weight& weight = graph_.weights.at(input->id);
        const tensai_layout layout = room.device->layout(node, *input);
        share.weight_bytes += std::max(weight.bytes(), memory_for(node, *input, weight, layout));
      }
    }
    share.work_bytes = std::max(share.work_bytes, work_bytes);
    return share;
  }

  bool place_on_own_memory(const NodeSet& part, Layer& layer, std::string_view if_full) {
    std::set<size_t> open;
    for (const size_t node : part) {
      // Embedding tables stay in the file.
      if (placement_.node_devices[node] != kUnplaced || traits_of(graph_.nodes[node]).lookup)
        continue;
      std::ranges::copy(with_state_users(node), std::inserter(open, open.end()));
    }
    if (open.empty()) return false;
    const NodeSet nodes(open.begin(), open.end());
    bool lacked_room = false;
    for (Room& room : rooms_) {
      if (!claims_all(*room.device, nodes, layer.passed_over)) continue;
      if (const DeviceShare share = share_with(room, nodes); share.bytes() <= room.free) {
        room.taken = share;
        assign(nodes, *room.device);
        return true;
      }
      layer.passed_over.try_emplace(room.device->label(), if_full);
      lacked_room = true;
    }
    placement_.overflows |= lacked_room;
    return false;
  }

  const DeviceHandle& first_to_claim(const NodeSet& nodes, Refusals& refusals) {
    const Node& first = graph_.nodes[nodes.front()];
    if (options_.specialist && options_.specialist->claims(first)) return *options_.specialist;
    for (size_t index = 0; const DeviceHandle* device = order_.at(index); ++index) {
      if (!device->has_own_memory() && claims_all(*device, nodes, refusals)) return *device;
    }
    fail("no backend runs {} in layer {}; `tensai-host plugins` lists the backends", first.op,
         first.layer);
  }

  void place_in_host_memory(const NodeSet& part, Layer& layer) {
    Refusals refusals;
    for (const size_t node : part) {
      if (placement_.node_devices[node] != kUnplaced) continue;
      const NodeSet nodes = with_state_users(node);
      assign(nodes, first_to_claim(nodes, refusals));
    }
    // A backend in host memory is not worth a mention where it has nothing to do.
    for (const size_t node : part) {
      const auto found = refusals.find(placement_.devices[placement_.node_devices[node]].label());
      if (found != refusals.end()) layer.passed_over.insert(*found);
    }
  }

  void record(uint32_t number, const Layer& placed) {
    PlacedLayer layer{.layer = number};
    for (const size_t index : placed.nodes) {
      const Node& node = graph_.nodes[index];
      const size_t device = placement_.node_devices[index];
      const DeviceHandle& handle = placement_.devices[device];
      if (std::ranges::count(layer.devices, device) == 0) layer.devices.push_back(device);
      if (node.result.kind == Kind::state) {
        PlacedState state{index, device, handle.page_bytes(node)};
        for (const Room& room : rooms_) {
          if (room.device->table == handle.table) state.most_pages = pages_in(room, node);
        }
        placement_.states.push_back(state);
        layer.page_bytes += state.page_bytes;
      }
      for (const Operand* input : node.inputs()) {
        if (input->kind != Kind::weight || !recorded_.emplace(input->id, device).second) continue;
        const tensai_layout layout = handle.layout(node, *input);
        const Weight& weight = graph_.weights.at(input->id);
        const size_t bytes = memory_for(node, *input, weight, layout);
        placement_.weights.push_back({input->id, device, layout, bytes});
        layer.weight_bytes += handle.has_own_memory() ? std::max(bytes, weight.bytes()) : bytes;
      }
    }
    std::vector<std::string> reasons;
    reasons.reserve(placed.passed_over.size());
    for (const auto& [who, why] : placed.passed_over) reasons.push_back(text(who, " ", why));
    layer.reason = reasons.empty() ? "first in order" : fmt::to_string(fmt::join(reasons, "; "));
    placement_.layers.push_back(std::move(layer));
  }

  const Graph& graph_;
  DeviceOrder& order_;
  const PlaceOptions& options_;
  Demand demand_;
  std::map<uint32_t, Layer> layers_;
  std::map<uint32_t, NodeSet> state_users_;
  std::vector<Room> rooms_;
  std::set<std::pair<uint32_t, size_t>> recorded_;
  Placement placement_;
};

}  // namespace

size_t Placement::weight_bytes() const {
  size_t bytes = 0;
  for (const PlacedLayer& layer : layers) bytes += layer.weight_bytes;
  return bytes;
}

size_t Placement::packed_bytes() const {
  size_t bytes = 0;
  for (const PlacedWeight& weight : weights) bytes += weight.bytes;
  return bytes;
}

size_t Placement::page_bytes() const {
  size_t bytes = 0;
  for (const PlacedLayer& layer : layers) bytes += layer.page_bytes;
  return bytes;
}

std::string Placement::backends() const {
  std::string names;
  for (const DeviceHandle& device : devices) names += (names.empty() ? "" : "+") + device.label();
  return names;
}

bool Placement::batch_invariant() const {
  return std::ranges::all_of(
      devices, [](const DeviceHandle& device) { return device.table->batch_invariant != 0; });
}

Placement place(const Graph& graph, DeviceOrder& order, size_t context,
                const PlaceOptions& options) {
  Placement whole = Placer(graph, order, context, options, false).run();
  const auto is_expert = [](const Node& node) { return traits_of(node).routed; };
  if (!whole.overflows || std::ranges::none_of(graph.nodes, is_expert)) return whole;
  whole = {};  // and with it its reservations
  return Placer(graph, order, context, options, true).run();
}

}  // namespace tensai
