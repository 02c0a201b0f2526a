#include "host/tokenizer/end_tokens.hpp"

#include <algorithm>

namespace tensai::tokenizer {
namespace {

struct EndSpelling {
  std::string_view spelling;
  // In a vocabulary that has one of these too, the spelling means something else.
  std::array<std::string_view, 2> unless;
};

constexpr EndSpelling kEndSpellings[] = {
    // Of a text.
    {"<|endoftext|>"},
    {"<|end_of_text|>"},
    {"<eos>"},
    {"</s>", {"<eos>"}},  // an HTML tag
    {"[EOS]"},
    {"<｜end▁of▁sentence｜>"},
    // Of a turn.
    {"<|im_end|>"},
    {"<|eot_id|>"},
    {"<|eot|>"},
    {"<end_of_turn>"},
    {"<end_of_utterance>"},
    {"<turn|>"},
    {"[EOT]"},
    {"<|return|>"},
    {"<|flush|>"},
    {"<|end|>", {"<|return|>", "<|flush|>"}},  // one of several messages in a reply
    // Of tool calls, where the results come next.
    {"<|eom_id|>"},
    {"<|call|>"},
    {"<|calls|>"},
    {"<|tool_response>"},
    // Of a file, when its middle is being filled in.
    {"<EOT>"},
    {"▁<EOT>"},
    {"<|fim_pad|>"},
    {"<fim_pad>"},
    {"<|repo_name|>"},
    {"<repo_name>"},
    {"<reponame>"},
    {"<|file_sep|>"},
    {"<file_sep>"},
    {"<|file_separator|>"},
};

}  // namespace

std::vector<Token> spelled_end_tokens(const Vocabulary& vocabulary) {
  // Publishers do not mark all their markers as control tokens, but none is an ordinary one.
  const auto is_marker = [&](std::string_view spelling) {
    const Token token = spelling.empty() ? kNoToken : vocabulary.find(spelling);
    return token != kNoToken &&
           (vocabulary.kind(token) == Kind::control || vocabulary.kind(token) == Kind::added);
  };
  std::vector<Token> tokens;
  for (const auto& [spelling, unless] : kEndSpellings) {
    if (is_marker(spelling) && std::ranges::none_of(unless, is_marker)) {
      tokens.push_back(vocabulary.find(spelling));
    }
  }
  return tokens;
}

}  // namespace tensai::tokenizer
