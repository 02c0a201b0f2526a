#include "host/engine/state_budget.hpp"

#include "host/machine/machine.hpp"
#include "host/scheduler/device_memory.hpp"
#include "host/scheduler/states.hpp"
#include "host/support/fail.hpp"

namespace tensai {
namespace {

size_t most_of(size_t bytes) { return bytes / 4 * 3; }

size_t scaled(size_t amount, size_t numerator, size_t denominator) {
  return static_cast<size_t>(static_cast<unsigned __int128>(amount) * numerator / denominator);
}

size_t ram_beside_weights(const Placement& placement) {
  // The host keeps what it packed for a device, and an integrated GPU's copy is in RAM too.
  size_t weights = placement.packed_bytes();
  for (const DeviceShare& share : placement.shares) {
    const bool shared = placement.devices[share.device].table->kind == TENSAI_DEVICE_SHARED_GPU;
    if (shared) weights += share.weight_bytes;
  }
  const size_t free = free_memory();
  if (weights > free) {
    fail("the weights need {} MiB and {} MiB are free: use a smaller model, file or width (-q4)",
         weights >> 20, free >> 20);
  }
  return free - weights;
}

void widen(DeviceShare& share, Placement& placement) {
  if (share.state_bytes == 0) return;
  const DeviceHandle& device = placement.devices[share.device];
  const size_t wider = share.state_bytes + most_of(free_bytes(device));
  for (PlacedState& state : placement.states) {
    if (state.device != share.device) continue;
    state.most_pages = scaled(state.most_pages, wider, share.state_bytes);
  }
  share.state_bytes = wider;
  share.reservation = reserve(device, share.bytes());
}

}  // namespace

size_t settle_state_budget(Plan& plan, size_t requested) {
  Placement& placement = plan.placement;
  const size_t ram = most_of(ram_beside_weights(placement));
  for (DeviceShare& share : placement.shares) widen(share, placement);
  if (requested != 0) return requested;

  const std::vector<PageTableKind> tables = page_tables(plan.graph, placement);
  if (tables.empty()) return ram;
  std::vector<size_t> in_ram(tables.size());  // of each table's page
  for (const PlacedState& state : placement.states) {
    const DeviceHandle& device = placement.devices[state.device];
    if (device.has_own_memory() && device.table->kind != TENSAI_DEVICE_SHARED_GPU) continue;
    in_ram[table_of(plan.graph.nodes[state.node], tables)] += state.page_bytes;
  }
  size_t numbered = 0;
  size_t budget = SIZE_MAX;
  for (size_t index = 0; index < tables.size(); ++index) {
    const PageTableKind& table = tables[index];
    numbered += table.capacity * table.page_bytes;
    if (in_ram[index] != 0) budget = std::min(budget, scaled(ram, table.page_bytes, in_ram[index]));
  }
  return std::min(budget, numbered);
}

}  // namespace tensai
