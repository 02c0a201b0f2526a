#pragma once

#include <string_view>
#include <vector>

#include "host/core/support/marked_text.hpp"
#include "host/core/support/token.hpp"
#include "host/text/format/pictures.hpp"
#include "tensai/error.hpp"
#include "tensai/text_rules.hpp"

namespace tensai {

struct Prompt {
  MarkedText marked;
  std::vector<Token> tokens;
  bool raw = false;  // text to continue, which no template made
  // How many of the tokens the next turn's prompt will start with, whatever the template does to
  // past replies. 0 if no turn follows.
  size_t lasting_tokens = 0;
  // With which the chat template ends a turn. They end the reply as the tokenizer's end tokens do.
  std::vector<Token> turn_ends;
  ReasoningMarkers reasoning;  // the family's or the template's, known besides the usual ones
  std::vector<MediaSpan> media;
};

class Tokenizer;

struct HopelessPrompt : Error {
  explicit HopelessPrompt(size_t context)
      : Error(
            text("the prompt has far more than the ", context, " tokens that the context holds")) {}
};

// Throws that if the start of a text is already too long, which spares tokenizing the rest. A
// prompt that passes may still be too long.
void refuse_hopeless_prompt(const MarkedText& prompt, const Tokenizer& tokenizer, size_t context);

// What a template wrote after the last text of the request. It ends with the generation prompt.
inline std::string_view template_ending(const MarkedText& prompt) {
  return std::string_view(prompt.text).substr(prompt.plain.empty() ? 0 : prompt.plain.back().end);
}

}  // namespace tensai
