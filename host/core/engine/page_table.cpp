#include "host/core/engine/page_table.hpp"

#include <utility>

namespace tensai {
namespace {

constexpr size_t kPage = TENSAI_PAGE_TOKENS;

}  // namespace

PageTable::PageTable(size_t index, const PageTableKind& kind) : index_(index), kind_(kind) {
  truncate(0);
}

size_t PageTable::first_needed(size_t position) const {
  return kind_.window == 0 || position < kind_.window ? 0 : (position + 1 - kind_.window) / kPage;
}

void PageTable::reserve(size_t size, size_t count, size_t undoable, PagePool& pool,
                        const States& states) {
  if (kind_.recurrent) {
    reserved_ = {pages_.back()};
    for (size_t left = count; left-- > 0;)
      reserved_.push_back(left <= undoable ? pool.allocate(index_) : nullptr);
    return;
  }
  if (size % kPage != 0 && pages_.back().use_count() > 1) {
    Page own = pool.allocate(index_);
    states.copy_page(index_, *pages_.back(), *own);
    pages_.back() = std::move(own);
  }
  while (pages_.size() * kPage < size + count) pages_.push_back(pool.allocate(index_));
}

void PageTable::commit(size_t size) {
  if (kind_.recurrent) {
    pages_ = std::exchange(reserved_, {});
    first_size_ = size;
  }
  // Freeing only what the step's first token did not need lets the step be undone.
  forget_history(size);
}

void PageTable::forget_history(size_t size) {
  if (kind_.recurrent) {
    pages_.erase(pages_.begin(), pages_.begin() + static_cast<ptrdiff_t>(size - first_size_));
    first_size_ = size;
    return;
  }
  for (size_t page = first_needed(size); page > 0 && pages_[page - 1]; --page)
    pages_[page - 1] = nullptr;
}

void PageTable::allocate(size_t size, PagePool& pool) {
  if (kind_.recurrent) {
    pages_ = {pool.allocate(index_)};
    first_size_ = size;
    return;
  }
  pages_.resize(first_needed(size));
  while (pages_.size() * kPage < size) pages_.push_back(pool.allocate(index_));
}

bool PageTable::reaches(size_t size) const {
  if (kind_.recurrent) return size == 0 || (size >= first_size_ && pages_[size - first_size_]);
  const size_t first = first_needed(size);
  return first * kPage >= size || pages_[first];
}

void PageTable::truncate(size_t size) {
  reserved_.clear();
  if (size == 0) {
    pages_.clear();
    first_size_ = 0;
  }
  pages_.resize(kind_.recurrent ? size - first_size_ + 1 : divide_up(size, kPage));
}

}  // namespace tensai
