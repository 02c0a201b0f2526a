#pragma once

#include <cstddef>
#include <cstdint>
#include <unordered_map>
#include <vector>

#include "host/core/support/token.hpp"

namespace tensai {

// An earlier place in a text that ends as the text does.
struct SuffixMatch {
  size_t length = 0;  // 0: the last token is new
  size_t end = 0;     // where the token that followed it is
};

// A growing text, and the latest of its longest suffix matches, in constant time a token. A match
// grows for as long as the text follows it. When it breaks, the search for the next compares at
// most `kSearched` tokens.
class SuffixIndex {
 public:
  static constexpr size_t kSearched = 6;

  void push(Token token);

  const std::vector<Token>& tokens() const { return tokens_; }
  SuffixMatch match() const { return match_; }
  // What follows if the text keeps to its match, which may overlap the tokens that it predicts.
  Token predict(size_t ahead) const {
    return tokens_[match_.end + ahead % (tokens_.size() - match_.end)];
  }

 private:
  std::vector<Token> tokens_;
  // By the hash of a run of tokens. A collision would cost only a wrong draft.
  std::unordered_map<uint64_t, size_t> latest_end_;
  SuffixMatch match_;
};

}  // namespace tensai
