#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "host/text/constraint/automaton.hpp"
#include "host/text/tokenizer/tokenizer.hpp"

namespace tensai {

// The ordinary tokens, as a tree of their bytes: one dead prefix rules out all that start with it.
class TokenTrie {
 public:
  // For each token, how many characters it has if all are whole and of one kind, or else kMixed.
  struct Lengths {
    std::vector<uint8_t> of_token;
    std::vector<uint8_t> longest;  // for each branch, among the tokens at and below it
  };
  static constexpr uint8_t kMixed = UINT8_MAX;

  explicit TokenTrie(const Tokenizer& tokenizer);

  const Tokenizer& tokenizer() const { return tokenizer_; }

  const Lengths& plain_lengths() const { return plain_lengths_; }
  Lengths lengths_in(Automaton& automaton, Rule character) const;

  // For each token, 1 if it is ordinary and its bytes can follow in this state, or else 0. Those
  // whose lengths are at most `room` are known to.
  void find_allowed(Automaton& automaton, Automaton::State state, const Lengths& lengths,
                    uint32_t room, std::vector<uint8_t>& allowed) const;

 private:
  // In depth-first order.
  struct Branch {
    uint32_t depth;
    uint32_t end = 0;  // the index past all that is below it
    Token token = -1;  // that ends here
    uint8_t byte;
  };

  // `step` gives the state after a byte: `start` again after a whole character, or else `dead`
  // if there is none.
  template <class State, class Step>
  Lengths measure(State start, State dead, Step step) const;

  Tokenizer tokenizer_;
  std::vector<Branch> branches_;
  Lengths plain_lengths_;
  std::vector<std::pair<Token, Token>> twins_;  // a token, and the one in the tree with its bytes
  size_t height_ = 0;
};

}  // namespace tensai
