#pragma once

#include <memory>
#include <span>
#include <string>

#include "host/core/support/token.hpp"
#include "host/text/constraint/grammar.hpp"

namespace tensai {

class Tokenizer;
class TokenTrie;

// A vocabulary arranged for masking, which sorts it: make one a model and share it among replies
// and threads.
std::shared_ptr<const TokenTrie> make_token_trie(const Tokenizer& tokenizer);

// What a reply is held to: ReplyOptions takes one.
struct Constraint {
  Grammar grammar;
  std::shared_ptr<const TokenTrie> tokens;
};

// What a model writes before its answer. The reasoning in it is free text.
struct Preamble {
  std::string opener;  // of the reasoning; empty if the prompt has opened it
  std::string closer;  // empty if no reasoning may come
  std::string after_closer;
  std::string answer_header;  // not before a tool call, which has its own
};

// Follows one reply through a grammar.
class Matcher {
 public:
  explicit Matcher(const Constraint& constraint, const Preamble& preamble = {});
  Matcher(Matcher&&) noexcept;
  Matcher& operator=(Matcher&&) noexcept;
  ~Matcher();

  // Sets the logit of each token that can't come next to minus infinity. One of `end_tokens` can
  // come only when the answer is complete.
  void mask(std::span<float> logits, std::span<const Token> end_tokens);
  // Takes a token that the mask allowed, other than an end token.
  void advance(Token token);

 private:
  class Walk;

  std::unique_ptr<Walk> walk_;
};

}  // namespace tensai
