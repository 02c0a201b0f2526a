// The byte-level pre-tokenizers that `tokenizer.ggml.pre` can name.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "host/text/spellings/spellings.hpp"
#include "host/text/tokenizer/pre_tokenizers.hpp"
#include "host/text/tokenizer/vocabulary.hpp"
#include "tensai/text_rules.hpp"

namespace tensai::tokenizer {

using ByteLevelRecipe = Spellings::PreTokenizer;

std::vector<PreTokenizer> splitting_steps(const ByteLevelRecipe& recipe, bool adds_space);

// A family's `own` rule comes before the others. Fails for an unknown name.
ByteLevelRecipe byte_level_recipe(std::string_view name, const SplitRule& own);

// The name that a file from before `tokenizer.ggml.pre` would have had. Empty if its vocabulary
// does not tell.
std::optional<std::string_view> recognize_pre_tokenizer(const Vocabulary& vocabulary);

// Whether a pattern is one of the recipes', which take time in step with the text.
bool is_known_pattern(std::string_view pattern);

// Each recipe by its first name, for finding the one that splits as a tokenizer.json does.
struct NamedSplit {
  std::string name;
  std::vector<PreTokenizer> steps;
  bool nfc;
  bool ignores_merges;
};
std::vector<NamedSplit> byte_level_splits(bool adds_space, const SplitRule& own = {});

}  // namespace tensai::tokenizer
