#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "host/constraint/automaton.hpp"
#include "host/tokenizer/tokenizer.hpp"

namespace tensai {

// The ordinary tokens, as a tree of their bytes: one dead prefix rules out all that start with it.
class TokenTrie {
 public:
  explicit TokenTrie(const Tokenizer& tokenizer);

  const Tokenizer& tokenizer() const { return tokenizer_; }

  // For each token, 1 if it is ordinary and its bytes can follow in this state, or else 0.
  void find_allowed(Automaton& automaton, Automaton::State state,
                    std::vector<uint8_t>& allowed) const;

 private:
  // In depth-first order.
  struct Branch {
    uint32_t depth;
    uint32_t end = 0;  // the index past all that is below it
    Token token = -1;  // that ends here
    uint8_t byte;
    uint8_t longest = 0;  // the largest plain length here and below
  };

  Tokenizer tokenizer_;
  std::vector<Branch> branches_;
  std::vector<uint8_t> plain_lengths_;
  std::vector<std::pair<Token, Token>> twins_;  // a token, and the one in the tree with its bytes
  size_t height_ = 0;
};

}  // namespace tensai
