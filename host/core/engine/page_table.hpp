#pragma once

#include <span>
#include <vector>

#include "host/core/engine/pages.hpp"

namespace tensai {

// One sequence's pages of one kind. A step is `reserve`, then `commit` or `truncate`.
class PageTable {
 public:
  PageTable(size_t index, const PageTableKind& kind);

  const PageTableKind& kind() const { return kind_; }

  // Makes room for `count` tokens after `size`, without changing what the table holds. Recurrent
  // state is also kept before each of the last `undoable` tokens.
  void reserve(size_t size, size_t count, size_t undoable, PagePool& pool, const States& states);
  // What the reserved step runs on.
  std::span<const Page> step_pages() const { return kind_.recurrent ? reserved_ : pages_; }
  // `size` is that before the step.
  void commit(size_t size);

  // Keys and values by page, null where they were freed. Of recurrent state, the last is the
  // latest.
  std::span<const Page> pages() const { return pages_; }
  // Gives an empty table the unwritten pages that a token after `size` others reads.
  void allocate(size_t size, PagePool& pool);

  // Whether a token could follow the first `size` ones.
  bool reaches(size_t size) const;
  void truncate(size_t size);
  // Frees what no token from position `size` on reads.
  void forget_history(size_t size);

 private:
  size_t first_needed(size_t position) const;

  size_t index_;
  PageTableKind kind_;
  // Keys and values by page, or the recurrent state after `first_size_` tokens, one more, and so
  // on.
  std::vector<Page> pages_;
  size_t first_size_ = 0;
  std::vector<Page> reserved_;
};

}  // namespace tensai
