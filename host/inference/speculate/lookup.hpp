#pragma once

#include <array>
#include <span>

#include "host/inference/speculate/acceptance.hpp"
#include "host/inference/speculate/suffix_index.hpp"

namespace tensai {

// Drafts one reply from its own prompt and earlier tokens.
class Lookup {
 public:
  // The text is now `read` and then `last`. After the first call, which brings the prompt, each new
  // token tells whether a draft would have been right, even if none was made.
  void follow(std::span<const Token> read, Token last);

  std::span<const Token> text() const { return index_.tokens(); }
  // As an Offer has them. Empty without a match.
  std::vector<double> chances(size_t count) const;
  std::vector<Token> draft(size_t count) const;

 private:
  // Match lengths up to each of these share a rate, and so do all longer ones.
  static constexpr std::array<size_t, 7> kBands{1, 2, 3, 5, 8, 14, 24};

  static size_t band(size_t length);

  SuffixIndex index_;
  std::array<Acceptance, kBands.size() + 1> acceptance_;
};

}  // namespace tensai
