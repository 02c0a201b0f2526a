#pragma once

#include <string_view>
#include <vector>

#include "host/core/support/marked_text.hpp"
#include "host/core/support/token.hpp"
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
};

// What a template wrote after the last text of the request. It ends with the generation prompt.
inline std::string_view template_ending(const MarkedText& prompt) {
  return std::string_view(prompt.text).substr(prompt.plain.empty() ? 0 : prompt.plain.back().end);
}

}  // namespace tensai
