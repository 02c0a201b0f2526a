#include "host/scheduler/states.hpp"

#include "tensai/status.hpp"

namespace tensai {

States::States(const Graph& graph, const Placement& placement, size_t memory_bytes) {
  for (const PlacedState& placed : placement.states) {
    const Node& node = graph.nodes[placed.node];
    const PageTableKind kind{node.op == "recurrent_state", node.number("window", size_t{0})};
    const auto is_same = [&](const PageTableKind& other) {
      return other.recurrent == kind.recurrent && other.window == kind.window;
    };
    const size_t table = std::ranges::find_if(tables_, is_same) - tables_.begin();
    if (table == tables_.size()) tables_.push_back(kind);
    tables_[table].page_bytes += placed.page_bytes;
    states_[node.result.id] = {placement.devices[placed.device].table,
                               static_cast<uint32_t>(table)};
  }
  for (const PlacedState& placed : placement.states) {
    const Node& node = graph.nodes[placed.node];
    Made& made = states_[node.result.id];
    const size_t pages = memory_bytes / tables_[made.table].page_bytes;
    const auto capacity = static_cast<uint32_t>(std::clamp<size_t>(pages, 1, TENSAI_NO_PAGE));
    const tensai_device* device = made.device;
    void* state = nullptr;
    check(device->create_state(device->self, NodeView(node).get(), capacity, &state));
    made.state = {state, [device](void* old) { device->destroy_state(device->self, old); }};
  }
}

void* States::find(uint32_t id, uint32_t* table) const {
  const auto found = states_.find(id);
  if (found == states_.end()) return nullptr;
  *table = found->second.table;
  return found->second.state.get();
}

void States::copy_page(size_t table, uint32_t from, uint32_t to) const {
  for (const auto& [id, made] : states_) {
    if (made.table != table) continue;
    check(made.device->copy_page(made.device->self, made.state.get(), from, to));
  }
}

}  // namespace tensai
