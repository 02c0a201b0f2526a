#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>

namespace tensai {

// An amount of memory from which its users reserve what they are about to allocate.
class MemoryBudget {
 public:
  // One user's part, which is given back when this ends. One thread uses it at a time, and any
  // number of threads share the budget, which must outlive it.
  class Reservation {
   public:
    explicit Reservation(MemoryBudget& budget) : budget_(budget) {}
    Reservation(const Reservation&) = delete;
    Reservation& operator=(const Reservation&) = delete;
    ~Reservation() { resize(0); }

    size_t bytes() const { return bytes_; }

    // False, and no change, if the budget has no room for that much.
    bool resize(size_t bytes) {
      if (!budget_.exchange(bytes_, bytes)) return false;
      bytes_ = bytes;
      return true;
    }

   private:
    MemoryBudget& budget_;
    size_t bytes_ = 0;
  };

  // What is reserved here is also reserved in `whole`, which must outlive this.
  explicit MemoryBudget(size_t total, MemoryBudget* whole = nullptr)
      : total_(total), whole_(whole) {}
  virtual ~MemoryBudget() = default;

  size_t total() const { return total_; }
  size_t used() const { return used_; }
  size_t free() const { return total_ - used_; }
  // What could be reserved, where the machine has `machine_free` bytes to spare.
  size_t available(size_t machine_free) const {
    return std::min(free(), machine_free + reclaimable());
  }

 protected:
  // What others hold, and would give up if it were asked for here.
  virtual size_t reclaimable() const { return 0; }
  virtual bool exchange(size_t held, size_t wanted) {
    if (whole_ != nullptr && wanted > held && !whole_->exchange(0, wanted - held)) return false;
    size_t used = used_;
    bool fits = true;
    do {
      fits = wanted <= total_ - (used - held);
    } while (fits && !used_.compare_exchange_weak(used, used - held + wanted));
    if (whole_ != nullptr) whole_->exchange(std::max(held, wanted) - (fits ? wanted : held), 0);
    return fits;
  }

 private:
  const size_t total_;
  MemoryBudget* const whole_;
  std::atomic<size_t> used_ = 0;
};

}  // namespace tensai
