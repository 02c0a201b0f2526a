#include "host/inference/speculate/suffix_index.hpp"

#include <algorithm>
#include <utility>

namespace tensai {

void SuffixIndex::push(Token token) {
  constexpr uint64_t kOddMultiplier = 0x9E3779B97F4A7C15;
  const bool follows = match_.length != 0 && predict(0) == token;
  tokens_.push_back(token);
  const size_t size = tokens_.size();
  SuffixMatch found;
  uint64_t hash = 0;
  for (size_t length = 1; length <= std::min(kSearched, size); ++length) {
    hash = (hash + static_cast<uint64_t>(tokens_[size - length]) + 1) * kOddMultiplier;
    hash ^= hash >> 32;
    if (const size_t end = std::exchange(latest_end_[hash], size); end != 0) found = {length, end};
  }
  match_ = follows ? SuffixMatch{match_.length + 1, match_.end + 1} : found;
}

}  // namespace tensai
