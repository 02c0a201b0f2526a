#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>

#include "host/support/mapping.hpp"

namespace tensai::tokenizer {

// A hash table's slots, at most half full, for linear probing. A slot of zero bytes is free.
// Loading is mostly page faults and cache misses, which one flat mapping keeps few.
template <class Slot>
class Slots {
  static_assert(std::is_trivially_copyable_v<Slot>);

 public:
  explicit Slots(size_t entries = 0)
      : mask_(std::bit_ceil(2 * entries + 1) - 1),
        memory_(Mapping::anonymous((mask_ + 1) * sizeof(Slot))) {}

  // The first slot from `hash` on that is free or that `matches`.
  template <class Matches>
  Slot& probe(size_t hash, Matches matches) const {
    auto* slots = reinterpret_cast<Slot*>(memory_.data());
    for (;; ++hash) {
      Slot& slot = slots[hash & mask_];
      if (slot.is_free() || matches(slot)) return slot;
    }
  }

 private:
  size_t mask_;
  Mapping memory_;
};

// Spreads every bit of `value` over the low half of the result.
inline size_t mix(uint64_t value) { return ((value ^ (value >> 32)) * 0x9E3779B97F4A7C15) >> 32; }

}  // namespace tensai::tokenizer
