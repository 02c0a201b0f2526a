// A text, and a tokenizer.json with the files that name its special tokens.
#include <array>

#include "tests/fuzz/model_use/model_use.hpp"
#include "tests/fuzz/target.hpp"
#include "tests/support/files.hpp"

namespace tensai::fuzz {
namespace {

constexpr std::array kFiles = {"tokenizer.json", "tokenizer_config.json", "special_tokens_map.json",
                               "generation_config.json"};

// The fixtures are mostly vocabulary. In these, most mutations hit a step.
constexpr std::array kSmall = {
    R"json({"normalizer": {"type": "Sequence", "normalizers": [{"type": "NFKC"},
      {"type": "Strip", "strip_left": true}, {"type": "Prepend", "prepend": "a"},
      {"type": "Replace", "pattern": {"Regex": "(?:a|b)+(?=\\s)|^\\u0041{1,3}"}, "content": "▁"}]},
    "pre_tokenizer": {"type": "Split", "pattern": {"Regex": "[^\\p{L}b]*?.$"}, "invert": false,
      "behavior": "MergedWithNext"},
    "added_tokens": [{"id": 5, "content": " ", "rstrip": true, "lstrip": true, "normalized": true}],
    "post_processor": {"type": "BertProcessing", "cls": ["<s>", 0], "sep": ["<s>", 0]},
    "model": {"vocab": {"<s>": 0, "a": 1, "b": 2, "ab": 3, "<0x20>": 4}, "merges": ["a b"],
      "byte_fallback": true, "unk_token": "<s>"}})json",
    R"json({"normalizer": {"type": "Precompiled", "precompiled_charsmap": "DAAAAACAAQBhDQAAAAAAgGIA"},
    "pre_tokenizer": {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first"},
    "model": {"vocab": [["<s>", 0], ["▁a", -1.5], ["b", -2]], "unk_id": 0}})json",
    R"json({"normalizer": {"type": "BertNormalizer"}, "pre_tokenizer": {"type": "BertPreTokenizer"},
    "model": {"vocab": {"<s>": 0, "a": 1, "##b": 2}, "unk_token": "<s>",
      "continuing_subword_prefix": "##", "max_input_chars_per_word": 9}})json"};

}  // namespace

std::vector<std::string> seeds() {
  std::vector<std::string> all(kSmall.begin(), kSmall.end());
  for (const std::string name : {"bert", "k2", "llama2", "options", "t5", "unigram_bytes"}) {
    all.push_back(test::read_file(test::source_path("tokenizer/data/" + name + ".json")));
  }
  for (std::string& seed : all) {
    seed = join_files({seed,
                       R"({"bos_token": "<s>", "add_bos_token": true, "added_tokens_decoder":
                           {"900": {"content": "ba", "special": true, "single_word": true}}})",
                       R"({"eos_token": {"content": "<s>"}})", R"({"eos_token_id": [0, 1]})",
                       "ab ba  abab the river\n가\u11a7"});
  }
  return all;
}

void exercise(std::string_view input) {
  static const test::TempDir folder;
  if (!exists(folder / "config.json")) {
    test::write_file(folder / "config.json", R"({"model_type": "toy"})");
  }
  const std::vector<std::string_view> parts = split_files(input, kFiles.size() + 1);
  for (size_t i = 0; i < kFiles.size(); ++i) write_or_remove(folder / kFiles[i], parts[i]);
  use_tokenizer(Checkpoint::open_without_weights(folder.path()), parts.back());
}

}  // namespace tensai::fuzz
