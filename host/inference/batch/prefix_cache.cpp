#include "host/inference/batch/prefix_cache.hpp"

#include <algorithm>

#include "host/text/tokenizer/tokenizer.hpp"

namespace tensai {

size_t common_length(std::span<const Token> left, std::span<const Token> right) {
  return std::ranges::mismatch(left, right).in1 - left.begin();
}

std::vector<size_t> message_edges(std::span<const Token> prompt, const Tokenizer& tokenizer) {
  std::vector<size_t> edges;
  for (size_t position = 1; position <= prompt.size(); ++position) {
    if (tokenizer.is_control(prompt[position - 1])) edges.push_back(position);
  }
  return edges;
}

size_t SharedText::common_with(const SharedText& other) const {
  if (other.sharing.owner != sharing.owner || other.sharing.adapter != sharing.adapter) return 0;
  size_t common = common_length(other.tokens, tokens);
  const auto [own, others] = std::ranges::mismatch(sharing.media, other.sharing.media);
  if (own != sharing.media.end()) common = std::min(common, own->first);
  if (others != other.sharing.media.end()) common = std::min(common, others->first);
  return common;
}

size_t SharedText::reusable_by(const SharedText& prompt) const {
  const size_t common = common_with(prompt);
  if (sharing.has_one_user) return common;
  size_t reusable = common - common % TENSAI_PAGE_TOKENS;
  for (const size_t edge : sharing.edges) {
    if (edge <= common) reusable = std::max(reusable, edge);
  }
  return reusable;
}

PrefixCache::Match PrefixCache::find(const SharedText& prompt, size_t most,
                                     std::span<const Live> live, Sequence empty) {
  Match best{std::move(empty)};
  const auto improves = [&](const Live& candidate) {
    const size_t common =
        std::min({candidate.text.reusable_by(prompt), candidate.sequence.size(), most});
    best.common = std::max(best.common, common);
    if (common <= best.sequence.size()) return false;
    Sequence fork = candidate.sequence.fork();
    if (fork.rewind(common) <= best.sequence.size()) return false;
    best.sequence = std::move(fork);
    return true;
  };
  for (const Live& candidate : live) improves(candidate);
  auto used = entries_.end();
  for (auto kept = entries_.begin(); kept != entries_.end(); ++kept) {
    if (improves({{kept->sequence.tokens(), kept->sharing}, kept->sequence})) used = kept;
  }
  if (used != entries_.end()) entries_.splice(entries_.begin(), entries_, used);
  return best;
}

void PrefixCache::keep(Sequence sequence, Sharing sharing) {
  if (sequence.size() == 0) return;
  entries_.remove_if([&](const Entry& kept) {
    return SharedText{kept.sequence.tokens(), kept.sharing}.common_with(
               {sequence.tokens(), sharing}) == kept.sequence.size();
  });
  sharing.edges.push_back(sequence.size());
  entries_.push_front({std::move(sequence), std::move(sharing)});
  if (entries_.size() > most_sequences_) evict();
}

bool PrefixCache::evict() {
  if (entries_.empty()) return false;
  entries_.pop_back();
  return true;
}

}  // namespace tensai
