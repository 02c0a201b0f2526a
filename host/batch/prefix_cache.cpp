#include "host/batch/prefix_cache.hpp"

#include <algorithm>

namespace tensai {

size_t common_length(std::span<const Token> left, std::span<const Token> right) {
  return std::ranges::mismatch(left, right).in1 - left.begin();
}

PrefixCache::Match PrefixCache::find(std::span<const Token> tokens,
                                     std::span<const Sequence* const> live, Sequence empty) {
  Match best{std::move(empty)};
  const auto improves = [&](const Sequence& candidate) {
    const size_t common = common_length(tokens, candidate.tokens());
    best.common = std::max(best.common, common);
    if (common <= best.sequence.size()) return false;
    Sequence fork = candidate.fork();
    if (fork.rewind(common) <= best.sequence.size()) return false;
    best.sequence = std::move(fork);
    return true;
  };
  for (const Sequence* sequence : live) improves(*sequence);
  auto used = sequences_.end();
  for (auto kept = sequences_.begin(); kept != sequences_.end(); ++kept) {
    if (improves(*kept)) used = kept;
  }
  if (used != sequences_.end()) sequences_.splice(sequences_.begin(), sequences_, used);
  return best;
}

void PrefixCache::keep(Sequence sequence) {
  if (sequence.size() == 0) return;
  sequences_.remove_if([&](const Sequence& kept) {
    return common_length(kept.tokens(), sequence.tokens()) == kept.size();
  });
  sequences_.push_front(std::move(sequence));
  if (sequences_.size() > most_sequences_) evict();
}

bool PrefixCache::evict() {
  if (sequences_.empty()) return false;
  sequences_.pop_back();
  return true;
}

}  // namespace tensai
