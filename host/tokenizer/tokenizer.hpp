#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "host/support/marked_text.hpp"
#include "host/support/token.hpp"

namespace tensai {

class Checkpoint;

// Text to ids and back. Const calls may run on several threads at once.
class Tokenizer {
 public:
  // The checkpoint must outlive the tokenizer.
  static Tokenizer load(const Checkpoint& checkpoint);

  // Control tokens' spellings are ordinary text. Adds nothing.
  std::vector<Token> encode_plain(std::string_view text) const;
  // Control tokens are parsed outside the plain ranges. Adds nothing.
  std::vector<Token> encode(const MarkedText& prompt) const;
  // Control tokens are parsed, and a BOS comes first if the tokenizer asks for one.
  std::vector<Token> encode_raw_prompt(std::string_view text) const;

  // A token's bytes, which may be part of a character. Empty for an id outside the vocabulary.
  std::string_view piece(Token token) const;
  bool is_control(Token token) const;
  size_t size() const;

  std::optional<Token> bos() const;
  std::optional<Token> eos() const;
  // Every end token that any of the model's files declares.
  std::span<const Token> end_tokens() const;
};

}  // namespace tensai
