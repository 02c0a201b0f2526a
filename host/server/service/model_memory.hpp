#pragma once

#include <functional>
#include <mutex>

#include "host/core/platform/memory_budget.hpp"

namespace tensai {

// One served model's part of the ledger. The model sees the whole as its own, so it is sized as it
// would be alone, and other models are made to leave when it needs their memory.
class ModelMemory final : public MemoryBudget {
 public:
  // `make_room` unloads another model, and is false if there is none to unload.
  ModelMemory(MemoryBudget& ledger, std::function<bool()> make_room)
      : MemoryBudget(ledger.total()), ledger_(ledger), make_room_(std::move(make_room)) {}

  // Sets aside this much more than is used, if it can be had, so that other models can't take it.
  void set_aside(size_t bytes) {
    const std::scoped_lock lock(mutex_);
    floor_ = take(used() + bytes) ? used() + bytes : used();
    spare_ = std::min((total() - floor_) / 8, size_t{1} << 30);
  }

  // With what is set aside.
  size_t held() const { return std::max<size_t>(used(), floor_); }

 private:
  size_t reclaimable() const override {
    const size_t all = ledger_.used();
    return all - std::min(all, held());
  }

  bool exchange(size_t held, size_t wanted) override {
    const std::scoped_lock lock(mutex_);
    const size_t after = std::max<size_t>(used() - held + wanted, floor_);
    if (after > part_.bytes() && !take(after + spare_) && !take(after)) return false;
    part_.resize(after);
    return MemoryBudget::exchange(held, wanted);
  }

  bool take(size_t bytes) {
    while (!part_.resize(bytes)) {
      if (bytes > total() || !make_room_()) return false;
    }
    return true;
  }

  MemoryBudget& ledger_;
  std::function<bool()> make_room_;
  std::mutex mutex_;
  Reservation part_{ledger_};
  std::atomic<size_t> floor_ = 0;
  size_t spare_ = 0;  // for bodies and answers, which idle models leave to make room for
};

}  // namespace tensai
