#include "host/text/tokenizer/named_splits.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "host/core/support/fail.hpp"

namespace tensai::tokenizer {
namespace {

// The family's own comes first, so that it may replace one of the others.
std::vector<ByteLevelRecipe> byte_level_recipes(const SplitRule& own) {
  std::vector<ByteLevelRecipe> recipes = known_spellings().pre_tokenizers;
  if (own.name.empty()) return recipes;
  recipes.insert(recipes.begin(), {.names = {own.name},
                                   .pattern = own.pattern,
                                   .nfc = own.nfc,
                                   .ignore_merges = own.ignores_merges});
  return recipes;
}

// A vocabulary is learned from words, so its tokens show how they were cut. GPT-2's pattern alone
// keeps a space with the digits after it, and never a line end with the punctuation before it.
bool was_split_as_gpt2(const Vocabulary& vocabulary) {
  bool has_spaced_digit = false;
  for (Token token = 0; vocabulary.contains(token); ++token) {
    const std::string_view piece = vocabulary.piece(token);
    if (vocabulary.kind(token) != Kind::ordinary || piece.size() < 2) continue;
    if (std::ispunct(static_cast<uint8_t>(piece[0])) != 0 && piece[1] == '\n') return false;
    has_spaced_digit |= piece[0] == ' ' && std::isdigit(static_cast<uint8_t>(piece[1])) != 0;
  }
  return has_spaced_digit;
}

}  // namespace

std::vector<PreTokenizer> splitting_steps(const ByteLevelRecipe& recipe, bool adds_space) {
  std::vector<PreTokenizer> list;
  if (recipe.single_digits) list.push_back(split(Pattern::regex(R"(\p{N})")));
  if (adds_space) list.push_back(add_prefix(" ", Prefix::always));
  list.push_back(recipe.pattern.empty() ? split_as_gpt2() : split(Pattern::regex(recipe.pattern)));
  return list;
}

ByteLevelRecipe byte_level_recipe(std::string_view name, const SplitRule& own) {
  std::vector<std::string> known;
  for (const ByteLevelRecipe& recipe : byte_level_recipes(own)) {
    if (std::ranges::count(recipe.names, name) > 0) return recipe;
    known.insert(known.end(), recipe.names.begin(), recipe.names.end());
  }
  fail(
      "the pre-tokenizer {} (tokenizer.ggml.pre) is not supported; these are: {}. Others can be "
      "added in a spellings.json",
      name, fmt::join(known, ", "));
}

std::optional<std::string_view> recognize_pre_tokenizer(const Vocabulary& vocabulary) {
  for (const ByteLevelRecipe& recipe : known_spellings().pre_tokenizers) {
    const auto& sign = recipe.known_by;
    if (sign && vocabulary.find(sign->first) == sign->second) return recipe.names[0];
  }
  if (was_split_as_gpt2(vocabulary)) return "gpt-2";
  return std::nullopt;
}

bool is_known_pattern(std::string_view pattern) {
  return std::ranges::count(known_spellings().pre_tokenizers, pattern, &ByteLevelRecipe::pattern) !=
         0;
}

std::vector<NamedSplit> byte_level_splits(bool adds_space, const SplitRule& own) {
  std::vector<NamedSplit> splits;
  for (const ByteLevelRecipe& recipe : byte_level_recipes(own)) {
    splits.push_back(
        {recipe.names[0], splitting_steps(recipe, adds_space), recipe.nfc, recipe.ignore_merges});
  }
  return splits;
}

}  // namespace tensai::tokenizer
