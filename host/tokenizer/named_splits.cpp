#include "host/tokenizer/named_splits.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "host/support/fail.hpp"

namespace tensai::tokenizer {
namespace {

std::vector<ByteLevelRecipe> built_in_recipes() {
  const std::string contraction = "(?i:'s|'t|'re|'ve|'m|'ll|'d)";
  const std::string lead = R"([^\r\n\p{L}\p{N}]?)";
  const std::string spaces = R"(|\s*[\r\n]+|\s+(?!\S)|\s+)";
  const std::string words = contraction + '|' + lead;
  const std::string others = R"(| ?[^\s\p{L}\p{N}]+[\r\n]*)" + spaces;
  const std::string llama3 = words + R"(\p{L}+|\p{N}{1,3})" + others;
  // Words end where a capital follows a small letter.
  const auto cased = [&](const std::string& ending, const std::string& digits) {
    return fmt::format(R"({0}{1}*{2}+{3}|{0}{1}+{2}*{3}|{4}| ?[^\s\p{{L}}\p{{N}}]+[\r\n/]*{5})",
                       lead, R"([\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}])", R"([\p{Ll}\p{Lm}\p{Lo}\p{M}])",
                       ending, digits, spaces);
  };
  return {
      {.names = {"gpt-2", "phi-2", "roberta-bpe"}},
      {.names = {"olmo", "mpt", "modern-bert"}, .nfc = true},
      {.names = {"smollm", "starcoder", "refact"}, .single_digits = true},
      {.names = {"command-r"}, .single_digits = true, .nfc = true},
      {.names = {"llama-bpe", "llama3", "llama-v3"},
       .pattern = llama3,
       .ignore_merges = true,
       .adds_bos = true},
      {.names = {"smaug-bpe", "dbrx"}, .pattern = llama3},
      {.names = {"qwen2", "deepseek-r1-qwen"},
       .pattern = words + R"(\p{L}+|\p{N})" + others,
       .nfc = true},
      {.names = {"qwen35"},
       .pattern = words + R"([\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*)" + spaces,
       .nfc = true},
      {.names = {"k2-horizon"},
       .pattern = words + R"([\p{L}\p{M}\x{200C}\x{200D}]+|\p{N}{1,3})" + others},
      {.names = {"gpt-4o"},
       .pattern = cased(contraction + '?', R"(\p{N}{1,3})"),
       .ignore_merges = true},
      {.names = {"tekken"},
       .pattern = cased("", R"(\p{N})"),
       .ignore_merges = true,
       .adds_bos = true},
  };
}

// The family's own comes first, so that it may replace one of the others.
std::vector<ByteLevelRecipe> byte_level_recipes(const SplitRule& own) {
  std::vector<ByteLevelRecipe> recipes = built_in_recipes();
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

std::vector<PreTokenizer> ByteLevelRecipe::steps(bool adds_space) const {
  std::vector<PreTokenizer> list;
  if (single_digits) list.push_back(split(Pattern::regex(R"(\p{N})")));
  if (adds_space) list.push_back(add_prefix(" ", Prefix::always));
  list.push_back(pattern.empty() ? split_as_gpt2() : split(Pattern::regex(pattern)));
  return list;
}

ByteLevelRecipe byte_level_recipe(std::string_view name, const SplitRule& own) {
  std::vector<std::string_view> known;
  for (const ByteLevelRecipe& recipe : byte_level_recipes(own)) {
    if (std::ranges::count(recipe.names, name) > 0) return recipe;
    known.insert(known.end(), recipe.names.begin(), recipe.names.end());
  }
  fail("the pre-tokenizer {} (tokenizer.ggml.pre) is not supported; these are: {}", name,
       fmt::join(known, ", "));
}

std::string_view recognize_pre_tokenizer(const Vocabulary& vocabulary) {
  if (vocabulary.find("<|begin_of_text|>") == 128000) return "llama-bpe";
  if (vocabulary.find("<|im_start|>") == 151644) return "qwen2";
  if (vocabulary.find("<|padding|>") == 1) return "olmo";  // GPT-NeoX's
  if (was_split_as_gpt2(vocabulary)) return "gpt-2";
  fail(
      "tokenizer.ggml.pre is missing, and the vocabulary does not tell how text is split: use a "
      "GGUF that was converted more recently");
}

bool is_known_pattern(std::string_view pattern) {
  return std::ranges::count(built_in_recipes(), pattern, &ByteLevelRecipe::pattern) != 0;
}

std::vector<NamedSplit> byte_level_splits(bool adds_space, const SplitRule& own) {
  std::vector<NamedSplit> splits;
  for (const ByteLevelRecipe& recipe : byte_level_recipes(own)) {
    splits.push_back({recipe.names[0], recipe.steps(adds_space), recipe.nfc, recipe.ignore_merges});
  }
  return splits;
}

}  // namespace tensai::tokenizer
