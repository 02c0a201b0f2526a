#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <vector>

#include "host/text/tokenizer/models.hpp"

namespace tensai::tokenizer {

// Remembers the tokens of short words during one call, so threads share nothing.
class WordCache {
 public:
  WordCache(const Model& model, size_t text_bytes)
      : model_(model), entries_(std::bit_ceil(std::min(text_bytes / 32, kMaxEntries))) {}

  void encode(std::string_view word, std::vector<Token>& tokens) {
    if (word.size() >= sizeof(Key)) {
      model_.encode(word, tokens);
      return;
    }
    Key key{0, 0, 0, word.size() << 56};
    std::memcpy(key.data(), word.data(), word.size());
    const uint64_t folded = key[0] + 0x9E3779B1 * (key[1] + 0x9E3779B1 * (key[2] + key[3]));
    Entry& entry = entries_[mix(folded) & (entries_.size() - 1)];
    if (std::memcmp(&entry.key, &key, sizeof key) == 0) {
      for (size_t i = 0; i < entry.count; ++i) tokens.push_back(entry.tokens[i]);
      return;
    }
    const size_t start = tokens.size();
    model_.encode(word, tokens);
    const auto fresh = std::span(tokens).subspan(start);
    if (fresh.size() > entry.tokens.size()) return;
    entry = {.key = key, .count = static_cast<uint32_t>(fresh.size())};
    std::ranges::copy(fresh, entry.tokens.begin());
  }

 private:
  static constexpr size_t kMaxEntries = size_t{1} << 16;

  using Key = std::array<uint64_t, 4>;  // the bytes, with their count in the last

  struct Entry {
    Key key{};
    uint32_t count = 0;
    std::array<Token, 7> tokens{};
  };

  const Model& model_;
  std::vector<Entry> entries_;
};

}  // namespace tensai::tokenizer
