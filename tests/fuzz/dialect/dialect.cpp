// The rules of a GGUF dialect.
#include "host/core/checkpoint/dialects.hpp"
#include "tests/fuzz/target.hpp"
#include "tests/support/files.hpp"

namespace tensai::fuzz {

std::vector<std::string> seeds() {
  return {R"([{"if": {"block_count": 2}, "if_any": ["output_norm.weight"], "architecture": "a",
               "rename_keys": {"rope.freq_base": "b"}, "drop_keys": ["context_length"]},
              {"set": {"tokenizer.ggml.pre": "c"}, "defaults": {"d": 1.5, "e": true},
               "drop_tensors": ["blk.1."], "rename_tensors": {"attn_q.weight": "f"}}])"};
}

void exercise(std::string_view input) {
  static const test::TempDir folder;
  test::write_file(folder / "rules.json", input);
  auto parts = read_gguf_parts(test::source_path("fixtures/families/llama3/model.gguf"), {});
  GgufFile& file = parts.front();
  translate_dialect(file, SettingsFile::read_json_list(folder / "rules.json"));
  require(file.encoded.size() == file.metadata.values().size(), "each setting is encoded once");
  for (const auto& [key, bytes] : file.encoded) {
    require(file.metadata.find(key) != nullptr, "each encoded key is a setting");
  }
}

}  // namespace tensai::fuzz
