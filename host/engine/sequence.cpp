#include "host/engine/sequence.hpp"

namespace tensai {
namespace {

constexpr size_t kPage = TENSAI_PAGE_TOKENS;
constexpr size_t kMostCheckpoints = 4;

}  // namespace

size_t Sequence::Table::first_needed(size_t position) const {
  return kind.window == 0 || position < kind.window ? 0 : (position + 1 - kind.window) / kPage;
}

bool Sequence::Table::reaches(size_t position) const {
  const size_t first = first_needed(position);
  return first * kPage >= position || pages[first] != nullptr;
}

Sequence::Sequence(std::span<const PageTableKind> kinds) {
  for (const PageTableKind& kind : kinds) tables_.push_back({kind});
}

void Sequence::checkpoint() {
  if (std::ranges::all_of(tables_, [](const Table& table) { return table.kind.window == 0; }))
    return;
  if (!checkpoints_.empty() && checkpoints_.back()->position == size()) return;
  if (checkpoints_.size() == kMostCheckpoints) checkpoints_.erase(checkpoints_.begin());
  checkpoints_.push_back(std::make_shared<Checkpoint>(Checkpoint{size(), tables_}));
}

size_t Sequence::rewind(size_t position) {
  if (position >= size()) return size();
  std::erase_if(checkpoints_, [&](const auto& saved) { return saved->position > position; });
  if (!std::ranges::all_of(tables_, [&](const Table& table) { return table.reaches(position); })) {
    position = checkpoints_.empty() ? 0 : checkpoints_.back()->position;
    if (!checkpoints_.empty()) tables_ = checkpoints_.back()->tables;
  }
  tokens_.resize(position);
  drop_unused_pages();
  return position;
}

void Sequence::reserve(size_t count, PagePool& pool, const States& states) {
  for (size_t index = 0; index < tables_.size(); ++index) {
    std::vector<Page>& pages = tables_[index].pages;
    if (size() % kPage != 0 && pages.back().use_count() > 1) {
      Page own = pool.allocate(index);
      states.copy_page(index, *pages.back(), *own);
      pages.back() = std::move(own);
    }
    while (pages.size() * kPage < size() + count) pages.push_back(pool.allocate(index));
  }
}

void Sequence::commit(std::span<const Token> tokens) {
  // Freeing only what the step's first token did not need lets any of the step be undone.
  for (Table& table : tables_) {
    for (size_t page = table.first_needed(size()); page > 0 && table.pages[page - 1]; --page) {
      table.pages[page - 1] = nullptr;
    }
  }
  tokens_.insert(tokens_.end(), tokens.begin(), tokens.end());
}

void Sequence::drop_unused_pages() {
  for (Table& table : tables_) table.pages.resize(divide_up(size(), kPage));
}

}  // namespace tensai
