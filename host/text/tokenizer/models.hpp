// The ways of turning one word into tokens. The vocabulary must outlive each of them.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "host/text/tokenizer/pre_tokenizers.hpp"
#include "host/text/tokenizer/vocabulary.hpp"

namespace tensai::tokenizer {

class Model {
 public:
  virtual ~Model() = default;
  // Appends the tokens of a word, which is valid UTF-8.
  virtual void encode(std::string_view word, std::vector<Token>& tokens) const = 0;
  // A way to cut words further that changes no result. Short words recur, and so can be cached.
  virtual std::optional<PreTokenizer> harmless_split() const { return std::nullopt; }
};

struct BpeOptions {
  Token unknown = kNoToken;  // without one, what has no token is left out
  bool fuse_unknown = false;
  bool ignore_merges = false;  // a word that is a token needs no merges
};

struct Merge {
  std::string_view left;
  std::string_view right;

  // From the two with a space between.
  static Merge parse(std::string_view line);
};

// Earlier merges go first.
std::unique_ptr<Model> bpe_from_merges(const Vocabulary& vocabulary, std::span<const Merge> merges,
                                       BpeOptions options);
// SentencePiece's: any two neighbours that spell a token merge, the best score first.
std::unique_ptr<Model> bpe_from_scores(const Vocabulary& vocabulary, std::span<const double> scores,
                                       BpeOptions options);

// The split with the best sum of scores. Tokens beyond the scores take no part.
std::unique_ptr<Model> unigram(const Vocabulary& vocabulary, std::span<const double> scores,
                               Token unknown);

// The longest token first. A word that is too long, or has a part with no token, is unknown.
std::unique_ptr<Model> word_piece(const Vocabulary& vocabulary, Token unknown,
                                  size_t max_word_characters);

}  // namespace tensai::tokenizer
