#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "host/core/support/marked_text.hpp"
#include "host/core/support/token.hpp"

namespace tensai {

class Checkpoint;
struct TextRules;

// Text to ids and back. Const calls may run on several threads at once, and copies are cheap.
// Every way of encoding fails for text that is not UTF-8.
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
  // Plain text between the markers that an encoder expects, such as [CLS] and [SEP].
  std::vector<Token> encode_with_markers(std::string_view text) const;
  // Whether the vocabulary has a token for this marker.
  bool is_one_token(std::string_view marker) const {
    return encode({std::string(marker)}).size() == 1;
  }

  // A token's bytes, which may be part of a character. Empty for an id outside the vocabulary.
  std::string_view piece(Token token) const;
  bool is_control(Token token) const;
  size_t size() const;
  // Whether the first piece of a text starts with a space that encoding added.
  bool adds_leading_space() const;

  std::optional<Token> bos() const;
  std::optional<Token> eos() const;
  // Every end token that any of the model's files declares, or that is spelled as one.
  std::span<const Token> end_tokens() const;
  // Those that the publisher says must never be generated.
  std::span<const Token> suppressed_tokens() const;
  // What the model's family adds to its files.
  const TextRules& rules() const;

 private:
  class Pipeline;

  explicit Tokenizer(std::shared_ptr<const Pipeline> pipeline) : pipeline_(std::move(pipeline)) {}

  std::shared_ptr<const Pipeline> pipeline_;
};

}  // namespace tensai
