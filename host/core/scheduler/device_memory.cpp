#include "host/core/scheduler/device_memory.hpp"

#include <map>
#include <mutex>

namespace tensai {
namespace {

constexpr size_t kPlannedTokens = 8192;
// Before and after a step, at checkpoints, and for undoing drafts.
constexpr size_t kPlannedRecurrentPages = 16;
// Rows whose logits are wanted at once, by parallel replies and their drafts.
constexpr size_t kPlannedOutputs = 64;

std::mutex ledger_mutex;
std::multimap<const tensai_device*, std::weak_ptr<const size_t>> ledger;

}  // namespace

size_t Demand::pages(const Node& state) const {
  if (traits_of(state).recurrent) return kPlannedRecurrentPages;
  const size_t all = divide_up(std::min(context, kPlannedTokens), TENSAI_PAGE_TOKENS);
  const size_t window = state.number("window", size_t{0});
  if (window == 0) return all;
  // The window now and at two checkpoints, and the step being read.
  return std::min(all, 3 * (divide_up(window, TENSAI_PAGE_TOKENS) + 1) +
                           divide_up(chunk_rows, TENSAI_PAGE_TOKENS));
}

size_t Demand::result_bytes(const Node& node) const {
  if (!node.result.is_activation()) return 0;
  const size_t rows =
      node.result.kind == Kind::outputs ? std::min(chunk_rows, kPlannedOutputs) : chunk_rows;
  return rows * node.result.size() * sizeof(float);
}

std::shared_ptr<const size_t> reserve(const DeviceHandle& device, size_t bytes) {
  const std::lock_guard lock(ledger_mutex);
  std::erase_if(ledger, [](const auto& entry) { return entry.second.expired(); });
  auto reservation = std::make_shared<const size_t>(bytes);
  ledger.emplace(device.table, reservation);
  return reservation;
}

size_t free_bytes(const DeviceHandle& device) {
  const std::lock_guard lock(ledger_mutex);
  size_t free = device.table->memory_bytes;
  for (const auto& [table, reservation] : ledger) {
    const std::shared_ptr<const size_t> bytes = reservation.lock();
    if (table == device.table && bytes) free -= std::min(free, *bytes);
  }
  return free;
}

}  // namespace tensai
