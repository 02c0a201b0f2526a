#pragma once

#include <map>
#include <memory>

#include "host/scheduler/placement.hpp"

namespace tensai {

// States that keep the same positions share a page table: one page number means a page of each.
struct PageTableKind {
  bool recurrent = false;  // a page is the whole state at one position
  size_t window = 0;       // 0 keeps everything
  size_t page_bytes = 0;
  size_t capacity = TENSAI_NO_PAGE;  // page numbers are below this

  bool forgets() const { return recurrent || window != 0; }
};

// The tables that the placed states need, in the order of their first use.
std::vector<PageTableKind> page_tables(const Graph& graph, const Placement& placement);
// Which of them a state uses, or their count if none.
size_t table_of(const Node& state, std::span<const PageTableKind> tables);

// The graph's states, made on their devices.
class States {
 public:
  // Each table gets enough page numbers to use all of `memory_bytes`, if its devices have room.
  States(const Graph& graph, const Placement& placement, size_t memory_bytes);

  std::span<const PageTableKind> tables() const { return tables_; }
  // Null for an id that is no state.
  void* find(uint32_t id, uint32_t* table) const;
  void copy_page(size_t table, uint32_t from, uint32_t to) const;

 private:
  struct Made {
    const tensai_device* device;
    uint32_t table;
    std::shared_ptr<void> state;
  };

  std::vector<PageTableKind> tables_;
  std::map<uint32_t, Made> states_;
};

}  // namespace tensai
