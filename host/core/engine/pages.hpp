#pragma once

#include <cstdint>
#include <memory>
#include <queue>
#include <span>
#include <vector>

#include "host/core/platform/memory_budget.hpp"
#include "host/core/scheduler/states.hpp"

namespace tensai {

// The state pool has no room. Freeing other sequences and trying again can succeed.
class OutOfPages : public Error {
 public:
  using Error::Error;
};

// A page's number, which returns to its pool with the last copy. Null where nothing is stored.
using Page = std::shared_ptr<const uint32_t>;

// Hands out page numbers for each table, within one budget. It must outlive its pages.
class PagePool {
 public:
  // A page's RAM is reserved in `memory` from its first use on, since backends never give it back.
  PagePool(std::span<const PageTableKind> kinds, size_t budget_bytes, MemoryBudget& memory);
  PagePool(const PagePool&) = delete;
  PagePool& operator=(const PagePool&) = delete;

  Page allocate(size_t table);
  size_t used_bytes() const { return used_bytes_; }
  size_t budget_bytes() const { return budget_bytes_; }

 private:
  struct Table {
    size_t page_bytes;
    size_t ram_bytes;
    size_t capacity;
    uint32_t fresh = 0;
    // Lowest first, so that memory already touched is used again.
    std::priority_queue<uint32_t, std::vector<uint32_t>, std::greater<>> returned;
  };

  std::vector<Table> tables_;
  size_t budget_bytes_;
  size_t used_bytes_ = 0;
  MemoryBudget::Reservation touched_;
};

}  // namespace tensai
