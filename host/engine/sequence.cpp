#include "host/engine/sequence.hpp"

namespace tensai {

Sequence::Sequence(std::span<const PageTableKind> kinds) {
  for (const PageTableKind& kind : kinds) tables_.emplace_back(tables_.size(), kind);
}

void Sequence::checkpoint() {
  constexpr size_t kMostCheckpoints = 4;
  if (std::ranges::none_of(tables_, [](const PageTable& table) { return table.kind().forgets(); }))
    return;
  if (!checkpoints_.empty() && checkpoints_.back()->position == size()) return;
  if (checkpoints_.size() == kMostCheckpoints) checkpoints_.erase(checkpoints_.begin());
  Checkpoint saved{size(), tables_};
  for (PageTable& table : saved.tables) table.forget_history(size());
  checkpoints_.push_back(std::make_shared<Checkpoint>(std::move(saved)));
}

size_t Sequence::rewind(size_t position) {
  if (position >= size()) return size();
  std::erase_if(checkpoints_, [&](const auto& saved) { return saved->position > position; });
  if (!std::ranges::all_of(tables_,
                           [&](const PageTable& table) { return table.reaches(position); })) {
    position = checkpoints_.empty() ? 0 : checkpoints_.back()->position;
    if (!checkpoints_.empty()) tables_ = checkpoints_.back()->tables;
  }
  tokens_.resize(position);
  for (PageTable& table : tables_) table.truncate(position);
  return position;
}

void Sequence::forget_history() {
  for (PageTable& table : tables_) table.forget_history(size());
}

}  // namespace tensai
