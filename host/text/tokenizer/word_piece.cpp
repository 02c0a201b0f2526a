#include <algorithm>

#include "host/core/support/fail.hpp"
#include "host/text/tokenizer/models.hpp"
#include "host/text/tokenizer/unicode.hpp"

namespace tensai::tokenizer {
namespace {

class WordPiece final : public Model {
 public:
  WordPiece(const Vocabulary& vocabulary, Token unknown, size_t max_word_characters)
      : vocabulary_(vocabulary), unknown_(unknown), max_word_characters_(max_word_characters) {
    if (unknown == kNoToken) fail("WordPiece needs an unknown token, and the vocabulary has none");
    // The search for a piece takes the square of a word's length.
    if (std::max(max_word_characters, vocabulary.notation().continuation.size()) > kMaxTokenBytes) {
      fail("max_input_chars_per_word or the length of continuing_subword_prefix is more than {}",
           kMaxTokenBytes);
    }
    for (Token token = 0; vocabulary.contains(token); ++token) {
      longest_ = std::max(longest_, vocabulary.spelling(token).size());
    }
  }

  void encode(std::string_view word, std::vector<Token>& tokens) const override {
    const size_t start = tokens.size();
    const size_t characters = word.size() - std::ranges::count_if(word, unicode::is_continuation);
    if (characters > max_word_characters_ || !append_pieces(word, tokens)) {
      tokens.resize(start);
      tokens.push_back(unknown_);
    }
  }

 private:
  bool append_pieces(std::string_view word, std::vector<Token>& tokens) const {
    const std::string_view start_mark = vocabulary_.notation().word_start;
    std::string_view mark = start_mark;
    while (!word.empty()) {
      // Where words' starts are marked, that mark in the text would pass for one.
      if (mark.empty() && !start_mark.empty() && word.starts_with(start_mark)) return false;
      std::string candidate = std::string(mark).append(word.substr(0, longest_));
      Token token = kNoToken;
      while (candidate.size() > mark.size() &&
             (token = vocabulary_.find_text(candidate)) == kNoToken) {
        candidate.pop_back();
      }
      if (token == kNoToken) return false;
      tokens.push_back(token);
      word.remove_prefix(candidate.size() - mark.size());
      mark = vocabulary_.notation().continuation;
    }
    return true;
  }

  const Vocabulary& vocabulary_;
  Token unknown_;
  size_t max_word_characters_;
  size_t longest_ = 0;
};

}  // namespace

std::unique_ptr<Model> word_piece(const Vocabulary& vocabulary, Token unknown,
                                  size_t max_word_characters) {
  return std::make_unique<WordPiece>(vocabulary, unknown, max_word_characters);
}

}  // namespace tensai::tokenizer
