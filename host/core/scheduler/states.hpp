#pragma once

#include <map>
#include <memory>

#include "host/core/scheduler/placement.hpp"

namespace tensai {

// States that keep the same positions share a page table: one page number means a page of each.
struct PageTableKind {
  bool recurrent = false;  // a page is the whole state at one position
  size_t window = 0;       // 0 keeps everything
  size_t page_bytes = 0;
  size_t capacity = TENSAI_NO_PAGE;  // page numbers are below this
  size_t ram_bytes = 0;              // of a page, without what GPUs and other ranks hold

  bool forgets() const { return recurrent || window != 0; }
};

struct PageCopy {
  uint32_t table;
  uint32_t from;
  uint32_t to;
};

// The tables that the placed states need. Each gets enough page numbers to use all of
// `memory_bytes`, if its devices have room.
std::vector<PageTableKind> page_tables(const Graph& graph, const Placement& placement,
                                       size_t memory_bytes = SIZE_MAX);
// Which of them a state uses, or their count if none.
size_t table_of(const Node& state, std::span<const PageTableKind> tables);

// The graph's states, made on their devices.
class States {
 public:
  // Copies are also added to `remote_copies`, if given, for the states that other ranks hold.
  States(const Graph& graph, const Placement& placement, std::vector<PageTableKind> tables,
         std::vector<PageCopy>* remote_copies = nullptr);

  std::span<const PageTableKind> tables() const { return tables_; }
  // Null for an id that is no state.
  void* find(uint32_t id, uint32_t* table) const;
  void copy_page(size_t table, uint32_t from, uint32_t to) const;
  // Whether the host can reach the bytes of every state.
  bool are_reachable() const;
  // If so, those of one page of each of a table's states. Any thread.
  std::vector<std::span<std::byte>> bytes_of(size_t table, uint32_t page) const;

 private:
  struct Made {
    const tensai_device* device;
    uint32_t table;
    std::shared_ptr<void> state;
    const tensai_pages_interface* pages;
    size_t page_bytes;
  };

  std::vector<PageTableKind> tables_;
  std::vector<PageCopy>* remote_copies_;
  std::map<uint32_t, Made> states_;
};

}  // namespace tensai
