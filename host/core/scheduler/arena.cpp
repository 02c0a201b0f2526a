#include "host/core/scheduler/arena.hpp"

#include <algorithm>

#include "tensai/node.hpp"

namespace tensai {

uint32_t Arena::add_buffer(Size size) {
  buffers_.push_back({std::move(size)});
  return static_cast<uint32_t>(buffers_.size() - 1);
}

void Arena::use(uint32_t buffer, size_t step) {
  Buffer& entry = buffers_.at(buffer);
  if (entry.first_step == SIZE_MAX) {
    entry.first_step = step;
    used_.push_back(buffer);
  }
  entry.last_step = step;
}

void Arena::assign_slots() {
  std::vector<size_t> busy_until;
  for (const uint32_t id : used_) {
    Buffer& buffer = buffers_[id];
    const auto free =
        std::ranges::find_if(busy_until, [&](size_t step) { return step < buffer.first_step; });
    buffer.slot = free - busy_until.begin();
    if (free == busy_until.end()) busy_until.emplace_back();
    busy_until[buffer.slot] = buffer.last_step;
  }
  slot_count_ = busy_until.size();
  addresses_.resize(buffers_.size());
}

void* const* Arena::lay_out(const tensai_batch& batch, size_t scratch_bytes) {
  std::vector<size_t> offsets(slot_count_ + 1);
  for (const uint32_t id : used_) {
    size_t& size = offsets[buffers_[id].slot + 1];
    size = std::max(size, round_up(buffers_[id].size(batch), TENSAI_ALIGNMENT));
  }
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());

  constexpr size_t kPage = 4096;  // keeps one thread's prefetcher off another's lines
  constexpr size_t kGrowth = size_t{4} << 20;
  const size_t scratch_offset = round_up(offsets.back(), kPage);
  scratch_stride_ = round_up(scratch_bytes, kPage);
  const size_t total = scratch_offset + batch.threads * scratch_stride_;
  // Untouched pages are free, so generous growth only saves remapping.
  if (total > memory_.size()) memory_ = Mapping::anonymous(round_up(4 * total, kGrowth));

  for (const uint32_t id : used_) addresses_[id] = memory_.data() + offsets[buffers_[id].slot];
  scratch_ = memory_.data() + scratch_offset;
  return addresses_.data();
}

}  // namespace tensai
