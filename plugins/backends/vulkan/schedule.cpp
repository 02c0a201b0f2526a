#include "schedule.hpp"

#include <bit>

namespace tensai::vulkan {
namespace {

// The largest offset alignment that Vulkan lets a device ask for.
constexpr size_t kSlotAlignment = 256;

size_t padded_bytes(const Storage& storage) {
  return round_up(std::max<size_t>(storage.bytes, 1), kSlotAlignment);
}

// A launch comes one stage after the last of those that write what it reads. Uploads are stage 0.
void assign_stages(Schedule& schedule) {
  std::vector<Launch*> writers(schedule.storage.size());
  for (Launch& launch : schedule.launches) {
    for (const Slot slot : launch.writes) writers[slot] = &launch;
  }
  std::vector<Launch*> pending;
  pending.reserve(schedule.launches.size());
  for (Launch& launch : schedule.launches) pending.push_back(&launch);
  while (!pending.empty()) {
    Launch& launch = *pending.back();
    size_t latest = 0;
    for (const Slot slot : launch.reads) {
      if (writers[slot] == nullptr) continue;
      if (writers[slot]->stage == 0) pending.push_back(writers[slot]);
      latest = std::max(latest, writers[slot]->stage);
    }
    if (pending.back() != &launch) continue;
    launch.stage = latest + 1;
    pending.pop_back();
  }
  std::ranges::sort(schedule.launches, {}, &Launch::stage);
}

// First fit among the values that are still needed.
void assign_offsets(Schedule& schedule) {
  std::vector<size_t> last_stages(schedule.storage.size());
  for (const Launch& launch : schedule.launches) {
    for (const Slot slot : launch.reads) last_stages[slot] = launch.stage;
    for (const Slot slot : launch.writes) last_stages[slot] = launch.stage;
  }
  for (const Download& download : schedule.downloads) last_stages[download.slot] = SIZE_MAX;

  std::map<size_t, Slot> live;  // by offset
  const auto place = [&](Slot slot) {
    Storage& storage = schedule.storage[slot];
    size_t offset = 0;
    for (const auto& [start, other] : live) {
      if (offset + padded_bytes(storage) <= start) break;
      offset = start + padded_bytes(schedule.storage[other]);
    }
    live[storage.offset = offset] = slot;
    schedule.workspace_bytes = std::max(schedule.workspace_bytes, offset + padded_bytes(storage));
  };
  for (Slot slot = 0; slot < schedule.storage.size(); ++slot) {
    if (schedule.storage[slot].fill) place(slot);
  }
  schedule.upload_bytes = schedule.workspace_bytes;
  std::vector<bool> placed(schedule.storage.size());
  for (const Launch& launch : schedule.launches) {
    std::erase_if(live,
                  [&](const auto& entry) { return last_stages[entry.second] < launch.stage; });
    for (const Slot slot : launch.writes) {
      if (!placed[slot] && schedule.storage[slot].pages == nullptr) place(slot);
      placed[slot] = true;
    }
  }
}

}  // namespace

BatchShape BatchShape::of(const Batch& batch) {
  const size_t length = std::ranges::max(std::span(batch.positions, batch.rows)) + size_t{1};
  const size_t pages = std::bit_ceil(divide_up(std::max<size_t>(length, kKeyBlock), kPageTokens));
  return {batch.rows, batch.outputs, batch.sequences, pages, batch.top, batch.top_of};
}

void Schedule::arrange() {
  assign_stages(*this);
  assign_offsets(*this);
  staging_bytes = upload_bytes;
  for (Download& download : downloads) {
    download.offset = staging_bytes;
    staging_bytes += padded_bytes(storage[download.slot]);
  }
}

}  // namespace tensai::vulkan
