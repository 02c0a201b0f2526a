#include "host/text/tokenizer/added_tokens.hpp"

#include <algorithm>

#include "host/text/tokenizer/unicode.hpp"

namespace tensai::tokenizer {
namespace {

bool touches_word(std::string_view before, std::string_view after) {
  return (!before.empty() && unicode::is_word_character(unicode::last_character(before))) ||
         (!after.empty() && unicode::is_word_character(unicode::first_character(after)));
}

}  // namespace

AddedTokens::AddedTokens(std::vector<AddedToken> tokens) : tokens_(std::move(tokens)) {
  std::erase_if(tokens_, [](const AddedToken& token) { return token.text.empty(); });
  std::ranges::sort(tokens_, {}, &AddedToken::text);
  for (const AddedToken& token : tokens_) first_bytes_.set(static_cast<uint8_t>(token.text[0]));
}

const AddedToken* AddedTokens::longest_at_start(std::string_view text, size_t control_room) const {
  const AddedToken* longest = nullptr;
  std::span<const AddedToken> candidates = tokens_;
  for (size_t length = 1; length <= text.size() && !candidates.empty(); ++length) {
    const auto last_byte = [length](const AddedToken& token) {
      return static_cast<uint8_t>(token.text[length - 1]);
    };
    candidates =
        std::ranges::equal_range(candidates, static_cast<uint8_t>(text[length - 1]), {}, last_byte);
    for (; !candidates.empty() && candidates[0].text.size() == length;
         candidates = candidates.subspan(1)) {
      if (!candidates[0].control || length <= control_room) longest = candidates.data();
    }
  }
  return longest;
}

void AddedTokens::split(std::string_view text, std::span<const ByteRange> plain,
                        std::vector<Token>& tokens,
                        const std::function<void(std::string_view)>& on_stretch) const {
  size_t done = 0;
  size_t spaces_end = 0;  // of the last run that a token took, which is searched only once
  for (size_t at = tokens_.empty() ? text.size() : 0; at < text.size(); ++at) {
    if (!first_bytes_[static_cast<uint8_t>(text[at])]) continue;
    while (!plain.empty() && plain[0].end <= std::max(at, plain[0].begin)) plain = plain.subspan(1);
    const size_t control_end = plain.empty() ? text.size() : std::max(at, plain[0].begin);
    const AddedToken* token = longest_at_start(text.substr(at), control_end - at);
    if (token == nullptr) continue;

    const size_t begin = at;
    const size_t end = begin + token->text.size();
    at = end - 1;
    if (token->single_word && touches_word(text.substr(0, begin), text.substr(end))) continue;
    // A token of white space may lie within what the one before it has taken.
    std::string_view stretch = text.substr(done, std::max(begin, done) - done);
    if (token->strips_before) stretch = unicode::trim_end(stretch);
    if (!stretch.empty()) on_stretch(stretch);
    tokens.push_back(token->id);
    if (token->strips_after && end > spaces_end) {
      spaces_end = text.size() - unicode::trim_start(text.substr(end)).size();
    }
    done = token->strips_after ? spaces_end : end;
  }
  if (done < text.size()) on_stretch(text.substr(done));
}

}  // namespace tensai::tokenizer
