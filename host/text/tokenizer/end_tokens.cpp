#include "host/text/tokenizer/end_tokens.hpp"

#include <algorithm>

#include "host/text/spellings/spellings.hpp"

namespace tensai::tokenizer {

std::vector<Token> spelled_end_tokens(const Vocabulary& vocabulary) {
  // Publishers do not mark all their markers as control tokens, but none is an ordinary one.
  const auto is_marker = [&](std::string_view spelling) {
    const Token token = vocabulary.find(spelling);
    return token != kNoToken &&
           (vocabulary.kind(token) == Kind::control || vocabulary.kind(token) == Kind::added);
  };
  std::vector<Token> tokens;
  for (const auto& [spelling, unless] : known_spellings().end_tokens) {
    if (is_marker(spelling) && std::ranges::none_of(unless, is_marker)) {
      tokens.push_back(vocabulary.find(spelling));
    }
  }
  return tokens;
}

}  // namespace tensai::tokenizer
