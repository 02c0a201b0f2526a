#include "host/core/engine/sequence.hpp"

namespace tensai {

Sequence::Sequence(std::span<const PageTableKind> kinds, size_t adapter) : adapter_(adapter) {
  for (const PageTableKind& kind : kinds) tables_.emplace_back(tables_.size(), kind);
}

void Sequence::snapshot() {
  constexpr size_t kMostSnapshots = 4;
  if (std::ranges::none_of(tables_, [](const PageTable& table) { return table.kind().forgets(); }))
    return;
  if (!snapshots_.empty() && snapshots_.back()->position == size()) return;
  if (snapshots_.size() == kMostSnapshots) snapshots_.erase(snapshots_.begin());
  Snapshot saved{size(), tables_};
  for (PageTable& table : saved.tables) table.forget_history(size());
  snapshots_.push_back(std::make_shared<Snapshot>(std::move(saved)));
}

size_t Sequence::rewind(size_t position) {
  if (position >= size()) return size();
  std::erase_if(snapshots_, [&](const auto& saved) { return saved->position > position; });
  if (!std::ranges::all_of(tables_,
                           [&](const PageTable& table) { return table.reaches(position); })) {
    position = snapshots_.empty() ? 0 : snapshots_.back()->position;
    if (!snapshots_.empty()) tables_ = snapshots_.back()->tables;
  }
  tokens_.resize(position);
  for (PageTable& table : tables_) table.truncate(position);
  return position;
}

void Sequence::forget_history() {
  for (PageTable& table : tables_) table.forget_history(size());
}

}  // namespace tensai
