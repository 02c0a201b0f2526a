#include "host/core/engine/state_budget.hpp"

#include "host/core/engine/remote_layers.hpp"
#include "host/core/platform/machine.hpp"
#include "host/core/scheduler/device_memory.hpp"
#include "host/core/scheduler/states.hpp"
#include "host/core/support/fail.hpp"

namespace tensai {
namespace {

size_t most_of(size_t bytes) { return bytes / 4 * 3; }

size_t scaled(size_t amount, size_t numerator, size_t denominator) {
  return static_cast<size_t>(static_cast<unsigned __int128>(amount) * numerator / denominator);
}

size_t packed_for_gpus(const Placement& placement) {
  size_t bytes = 0;
  for (const PlacedWeight& weight : placement.weights) {
    if (placement.devices[weight.device].has_own_memory()) bytes += weight.bytes;
  }
  return bytes;
}

size_t ram_beside_weights(const Placement& placement, size_t free) {
  // The host keeps what it packed for a device, and an integrated GPU's copy is in RAM too.
  size_t weights = placement.packed_bytes();
  if (placement.packs_on_disk) weights -= packed_for_gpus(placement);
  for (const DeviceShare& share : placement.shares) {
    if (placement.devices[share.device].is_in_ram()) weights += share.weight_bytes;
  }
  if (weights > free) {
    fail(
        "the weights need {} MiB and {} MiB are free: use a smaller model, file or precision (-q4)",
        weights >> 20, free >> 20);
  }
  return free - weights;
}

// For a chunk's activations.
size_t work_bytes(const Plan& plan, size_t chunk_rows) {
  const Demand demand{plan.context, std::min(plan.context, chunk_rows)};
  std::map<uint32_t, size_t> by_layer;
  size_t work = 0;
  for (const Node& node : plan.graph.nodes) {
    work = std::max(work, by_layer[node.layer] += demand.result_bytes(node));
  }
  return work;
}

// Where memory is short, a chunk's activations need more than the usual quarter. The pool keeps
// some all the same: a small one admits only short prompts, which need less.
size_t ram_for_state(const Plan& plan, size_t free, size_t chunk_rows) {
  const size_t work = work_bytes(plan, chunk_rows);
  const size_t rest = ram_beside_weights(plan.placement, free);
  return std::clamp(rest - std::min(rest, work), rest / 4, most_of(rest));
}

// Each table maps the whole budget. The other half is for activations, threads and other models.
size_t mappable_bytes(const Plan& plan) {
  const size_t free = free_address_space();
  const size_t tables = std::max<size_t>(page_tables(plan.graph, plan.placement).size(), 1);
  return (free - std::min(free, plan.placement.packed_bytes())) / 2 / tables;
}

void widen(DeviceShare& share, Placement& placement) {
  const DeviceHandle& device = placement.devices[share.device];
  if (share.state_bytes == 0 || device.is_remote) return;
  const size_t wider = share.state_bytes + most_of(free_bytes(device));
  for (PlacedState& state : placement.states) {
    if (state.device != share.device) continue;
    state.most_pages = scaled(state.most_pages, wider, share.state_bytes);
  }
  share.state_bytes = wider;
  share.reservation = reserve(device, share.bytes());
}

// The largest budget of which no more than `room` can fall to the chosen devices.
size_t budget_within(size_t room, const Plan& plan, const auto& is_chosen) {
  const std::vector<PageTableKind> tables = page_tables(plan.graph, plan.placement);
  std::vector<size_t> parts(tables.size());  // of each table's page
  for (const PlacedState& state : plan.placement.states) {
    if (!is_chosen(state.device)) continue;
    parts[table_of(plan.graph.nodes[state.node], tables)] += state.page_bytes;
  }
  size_t budget = SIZE_MAX;
  for (size_t index = 0; index < tables.size(); ++index) {
    if (parts[index] == 0) continue;
    budget = std::min(budget, scaled(room, tables[index].page_bytes, parts[index]));
  }
  return budget;
}

}  // namespace

size_t ram_beside_state(const Plan& plan, size_t free_bytes, size_t chunk_rows) {
  const size_t rest = ram_beside_weights(plan.placement, free_bytes);
  return free_bytes - rest + std::min(work_bytes(plan, chunk_rows), most_of(rest));
}

size_t settle_state_budget(Plan& plan, size_t requested, size_t free_bytes, size_t chunk_rows) {
  Placement& placement = plan.placement;
  placement.packs_on_disk =
      packed_for_gpus(placement) != 0 && placement.packed_bytes() > free_bytes / 2;
  const size_t ram = std::min(ram_for_state(plan, free_bytes, chunk_rows), mappable_bytes(plan));
  for (DeviceShare& share : placement.shares) widen(share, placement);
  std::map<size_t, size_t> ranks;
  if (plan.remote) ranks = plan.remote->settle_budgets(placement);
  if (requested != 0) return requested;
  if (placement.states.empty()) return ram;

  size_t budget = 0;
  for (const PageTableKind& table : page_tables(plan.graph, placement)) {
    budget += table.capacity * table.page_bytes;
  }
  const auto is_in_ram = [&](size_t index) { return placement.devices[index].is_in_ram(); };
  budget = std::min(budget, budget_within(ram, plan, is_in_ram));
  for (const auto& rank : ranks) {
    const auto is_on_rank = [&](size_t index) { return index == rank.first; };
    budget = std::min(budget, budget_within(rank.second, plan, is_on_rank));
  }
  return budget;
}

}  // namespace tensai
