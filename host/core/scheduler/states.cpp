#include "host/core/scheduler/states.hpp"

#include "tensai/status.hpp"

namespace tensai {

namespace {

PageTableKind kind_of(const Node& state) {
  return {traits_of(state).recurrent, state.number("window", size_t{0})};
}

}  // namespace

size_t table_of(const Node& state, std::span<const PageTableKind> tables) {
  const auto is_same = [kind = kind_of(state)](const PageTableKind& other) {
    return other.recurrent == kind.recurrent && other.window == kind.window;
  };
  return std::ranges::find_if(tables, is_same) - tables.begin();
}

std::vector<PageTableKind> page_tables(const Graph& graph, const Placement& placement,
                                       size_t memory_bytes) {
  std::vector<PageTableKind> tables;
  for (const PlacedState& placed : placement.states) {
    const Node& node = graph.nodes[placed.node];
    const size_t table = table_of(node, tables);
    if (table == tables.size()) tables.push_back(kind_of(node));
    tables[table].page_bytes += placed.page_bytes;
    if (placement.devices[placed.device].is_in_ram()) tables[table].ram_bytes += placed.page_bytes;
    tables[table].capacity = std::min(tables[table].capacity, placed.most_pages);
  }
  for (PageTableKind& table : tables) {
    table.capacity = std::clamp<size_t>(memory_bytes / table.page_bytes, 1, table.capacity);
  }
  return tables;
}

States::States(const Graph& graph, const Placement& placement, std::vector<PageTableKind> tables,
               std::vector<PageCopy>* remote_copies)
    : tables_(std::move(tables)), remote_copies_(remote_copies) {
  for (const PlacedState& placed : placement.states) {
    const DeviceHandle& handle = placement.devices[placed.device];
    if (handle.is_remote) continue;
    const Node& node = graph.nodes[placed.node];
    const auto table = static_cast<uint32_t>(table_of(node, tables_));
    const auto capacity = static_cast<uint32_t>(tables_[table].capacity);
    const tensai_device* device = handle.table;
    void* state = nullptr;
    std::unique_lock lock(mutex_of(device));
    handle.check_loading(
        device->create_state(device->self, NodeView(node).get(), capacity, &state));
    lock.unlock();
    const auto destroy = [device](void* old) {
      const std::scoped_lock own(mutex_of(device));
      device->destroy_state(device->self, old);
    };
    states_[node.result.id] = {device, table, {state, destroy}, handle.pages, placed.page_bytes};
  }
}

void* States::find(uint32_t id, uint32_t* table) const {
  const auto found = states_.find(id);
  if (found == states_.end()) return nullptr;
  *table = found->second.table;
  return found->second.state.get();
}

bool States::are_reachable() const {
  return remote_copies_ == nullptr && std::ranges::all_of(states_, [](const auto& entry) {
           return entry.second.pages != nullptr;
         });
}

std::vector<std::span<std::byte>> States::bytes_of(size_t table, uint32_t page) const {
  std::vector<std::span<std::byte>> pieces;
  for (const auto& [id, made] : states_) {
    if (made.table != table) continue;
    pieces.emplace_back(static_cast<std::byte*>(made.pages->address(made.state.get(), page)),
                        made.page_bytes);
  }
  return pieces;
}

void States::copy_page(size_t table, uint32_t from, uint32_t to) const {
  for (const auto& [id, made] : states_) {
    if (made.table != table) continue;
    const std::scoped_lock lock(mutex_of(made.device));
    check(made.device->copy_page(made.device->self, made.state.get(), from, to));
  }
  if (remote_copies_ != nullptr)
    remote_copies_->push_back({static_cast<uint32_t>(table), from, to});
}

}  // namespace tensai
