// Replies under a grammar, from a pretended model that wants to write a given text.
#pragma once

#include <array>

#include "host/core/checkpoint/checkpoint.hpp"
#include "host/inference/generate/reply.hpp"
#include "tests/fuzz/target.hpp"
#include "tests/support/files.hpp"

namespace tensai::test {

// The fixtures' vocabulary of 300, which has a token for each byte.
struct SmallVocabulary {
  SmallVocabulary() {
    for (Token token = 0; token < std::ssize(tokenizer); ++token) {
      const std::string_view piece = tokenizer.piece(token);
      if (piece.size() == 1) bytes.at(static_cast<uint8_t>(piece[0])) = token;
    }
  }

  Token of(char byte) const { return bytes.at(static_cast<uint8_t>(byte)); }

  Checkpoint checkpoint = Checkpoint::open_without_weights(source_path("fixtures/families/llama"));
  Tokenizer tokenizer = Tokenizer::load(checkpoint);
  std::shared_ptr<const TokenTrie> trie = make_token_trie(tokenizer);
  std::array<Token, 256> bytes{};
};

inline const SmallVocabulary& small_vocabulary() {
  static const SmallVocabulary vocabulary;
  return vocabulary;
}

// Where a byte of the wish is forbidden it takes another token, and afterwards it tries to end.
inline Reply steer(const Grammar& grammar, const std::string& prompt, std::string_view wish) {
  const SmallVocabulary& vocabulary = small_vocabulary();
  wish = wish.substr(0, 250);
  Reply reply(vocabulary.tokenizer, {.marked = {prompt}, .tokens = {0}},
              {.max_tokens = wish.size() + 30, .constraint = {{grammar, vocabulary.trie}}}, 1000);
  std::vector<float> tastes(vocabulary.tokenizer.size());
  for (size_t i = 0; i < tastes.size(); ++i) tastes[i] = static_cast<float>(i * 7919 % 997) - 1000;
  for (size_t step = 0; !reply.finished(); ++step) {
    std::ranges::rotate(tastes, tastes.begin() + 1 + (step < wish.size() ? wish[step] & 0x7F : 0));
    std::vector<float> logits = tastes;
    if (step < wish.size()) {
      logits[vocabulary.of(wish[step])] = 1;
    } else {
      for (const char closer : {'"', ']', '}'}) logits[vocabulary.of(closer)] = closer;
      logits[vocabulary.tokenizer.end_tokens()[0]] = 1000;
    }
    try {
      reply.take(logits);
    } catch (const Error&) {
      fuzz::require(false, "some token can always follow");
    }
  }
  return reply;
}

}  // namespace tensai::test
