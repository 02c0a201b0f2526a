#pragma once

#include <forward_list>
#include <memory>
#include <optional>
#include <vector>

#include "host/core/checkpoint/checkpoint.hpp"
#include "host/text/tokenizer/added_tokens.hpp"
#include "host/text/tokenizer/models.hpp"
#include "host/text/tokenizer/named_splits.hpp"
#include "host/text/tokenizer/normalizers.hpp"
#include "host/text/tokenizer/pre_tokenizers.hpp"

namespace tensai::tokenizer {

// A tokenizer as either container describes it.
struct Definition {
  // The spellings that the checkpoint does not hold.
  Mapping spellings;
  std::forward_list<std::string> added_spellings;

  std::unique_ptr<const Vocabulary> vocabulary;
  std::vector<AddedToken> added;
  std::vector<Normalizer> normalizers;
  std::vector<PreTokenizer> pre_tokenizers;
  std::unique_ptr<const Model> model;

  std::vector<Token> opening;  // the markers around a text
  std::vector<Token> closing;
  bool adds_leading_space = false;

  std::optional<Token> bos;
  std::optional<Token> eos;
  std::vector<Token> end_tokens;  // as declared
  std::vector<Token> suppressed_tokens;

  // The id that a file gives for `field`, which must be in the vocabulary.
  Token checked_id(double id, std::string_view field) const;
  // Fails for a token that cannot be searched for in a text.
  void add_token(AddedToken token);
};

Definition read_gguf_definition(const Checkpoint& checkpoint);
// tokenizer.json, and the files beside it that name special tokens.
Definition read_folder_definition(const Checkpoint& checkpoint);

template <class Item>
void append(std::vector<Item>& items, const std::vector<Item>& more) {
  items.insert(items.end(), more.begin(), more.end());
}

}  // namespace tensai::tokenizer
