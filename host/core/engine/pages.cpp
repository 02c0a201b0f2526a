#include "host/core/engine/pages.hpp"

#include <fmt/core.h>

namespace tensai {

PagePool::PagePool(std::span<const PageTableKind> kinds, size_t budget_bytes, MemoryBudget& memory)
    : budget_bytes_(budget_bytes), touched_(memory) {
  for (const PageTableKind& kind : kinds)
    tables_.push_back({kind.page_bytes, kind.ram_bytes, kind.capacity});
}

Page PagePool::allocate(size_t table) {
  Table& from = tables_[table];
  if (used_bytes_ + from.page_bytes > budget_bytes_) {
    throw OutOfPages(fmt::format(
        "the {:.1f} MiB for sequence state are full: raise -kv-memory or use fewer tokens",
        static_cast<double>(budget_bytes_) / (1 << 20)));
  }
  if (from.returned.empty() && from.fresh == from.capacity) {
    throw OutOfPages(
        "a device's memory for sequence state is full: set a larger -kv-memory, which leaves it "
        "fewer layers, or use fewer tokens");
  }
  if (from.returned.empty() && !touched_.resize(touched_.bytes() + from.ram_bytes)) {
    throw OutOfPages(
        "the machine's memory has no room for more sequence state: use fewer tokens or models");
  }
  if (from.returned.empty()) from.returned.push(from.fresh++);
  const auto* number = new uint32_t(from.returned.top());
  from.returned.pop();
  used_bytes_ += from.page_bytes;
  return {number, [this, &from](const uint32_t* old) {
            from.returned.push(*old);
            used_bytes_ -= from.page_bytes;
            delete old;
          }};
}

}  // namespace tensai
