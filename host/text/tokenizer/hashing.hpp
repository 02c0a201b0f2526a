#pragma once

#include <cstdint>
#include <span>
#include <type_traits>

#include "host/core/platform/mapping.hpp"
#include "host/core/support/fail.hpp"

namespace tensai::tokenizer {

// A hash table's slots, at most half full, for linear probing. A slot of zero bytes is free.
// Loading is mostly page faults and cache misses, which one flat mapping keeps few.
template <class Slot>
class Slots {
  static_assert(std::is_trivially_copyable_v<Slot>);

 public:
  explicit Slots(size_t entries)
      : memory_(Mapping::anonymous((2 * entries + 1) * sizeof(Slot))),
        slots_(reinterpret_cast<Slot*>(memory_.data()), 2 * entries + 1) {}

  // The first slot from the hash's place on that is free or that `matches`.
  template <class Matches>
  Slot& probe(uint32_t hash, Matches matches) const {
    size_t index = place(hash);
    for (size_t tries = 0; tries < kMaxTries; ++tries) {
      if (slots_[index].is_free() || matches(slots_[index])) return slots_[index];
      index = index + 1 < slots_.size() ? index + 1 : 0;
    }
    fail("more than {} of the tokenizer's tokens or merges collide in a hash table", kMaxTries);
  }

  void prefetch(uint32_t hash) const { __builtin_prefetch(&slots_[place(hash)]); }

 private:
  // Chance gives runs of about 100. A file could choose its tokens to make all of them one run.
  static constexpr size_t kMaxTries = 1024;

  size_t place(uint32_t hash) const { return hash * slots_.size() >> 32; }

  Mapping memory_;
  std::span<Slot> slots_;
};

// Every bit of `value` affects the result.
inline uint32_t mix(uint64_t value) { return ((value ^ (value >> 32)) * 0x9E3779B97F4A7C15) >> 32; }

}  // namespace tensai::tokenizer
