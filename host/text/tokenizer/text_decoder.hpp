#pragma once

#include <string>

#include "host/text/tokenizer/tokenizer.hpp"

namespace tensai {

// Turns a stream of tokens into valid UTF-8. Control tokens come out as they are spelled.
class TextDecoder {
 public:
  struct Options {
    // The tokens go on from earlier text, as after a raw prompt, so a leading space is real.
    bool continues_text = false;
  };

  explicit TextDecoder(const Tokenizer& tokenizer) : TextDecoder(tokenizer, {}) {}
  TextDecoder(const Tokenizer& tokenizer, Options options);

  // The text that this token completes. Bytes that can be no character become U+FFFD.
  std::string push(Token token);
  // U+FFFD if the stream ends inside a character.
  std::string finish();

 private:
  Tokenizer tokenizer_;
  bool drop_space_;
  std::string partial_;  // the start of a character
};

}  // namespace tensai
