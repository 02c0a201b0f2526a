#pragma once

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
      size_t used = budget_.used_;
      do {
        if (bytes > budget_.total_ - (used - bytes_)) return false;
      } while (!budget_.used_.compare_exchange_weak(used, used - bytes_ + bytes));
      bytes_ = bytes;
      return true;
    }

   private:
    MemoryBudget& budget_;
    size_t bytes_ = 0;
  };

  explicit MemoryBudget(size_t total) : total_(total) {}

  size_t total() const { return total_; }

 private:
  const size_t total_;
  std::atomic<size_t> used_ = 0;
};

}  // namespace tensai
