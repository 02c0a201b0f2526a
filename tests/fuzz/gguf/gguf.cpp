// A GGUF file: its settings, its tokenizer and its model.
#include <algorithm>

#include "host/core/checkpoint/gguf_format.hpp"
#include "host/core/checkpoint/stored.hpp"
#include "tensai/encodings.hpp"
#include "tests/checkpoint/model_files.hpp"
#include "tests/fuzz/model_use/model_use.hpp"
#include "tests/fuzz/target.hpp"

namespace tensai::fuzz {
namespace {

using namespace test;

// Without its tokenizer, which is the same in most fixtures and the larger part of their headers.
Gguf bare_model(const std::filesystem::path& path) {
  const Checkpoint checkpoint = Checkpoint::open(path);
  Gguf file{.values = {}, .data = std::string(kWeightSample, '\x3C')};
  for (const auto& [key, value] : checkpoint.encoded_settings()) {
    if (!key.starts_with("tokenizer.")) file.values.emplace(key, value);
  }
  size_t offset = 0;
  for (const auto& [name, tensor] : checkpoint.tensors()) {
    const auto* type = std::ranges::find(gguf::kTensorTypes, tensor.encoding->name,
                                         &std::pair<uint32_t, std::string_view>::second);
    file.tensors.push_back(
        {name, {tensor.shape.rbegin(), tensor.shape.rend()}, type->first, offset});
    offset += (tensor.bytes.size() + file.alignment - 1) / file.alignment * file.alignment;
  }
  return file;
}

Gguf rotated(Gguf file) {
  for (const auto& [key, value] : std::map<std::string, std::string>{
           {"version", gguf_integer(1)},
           {"block_size", gguf_integer(16)},
           {"transform", gguf_text("normalized-sylvester-walsh-hadamard")},
           {"axis", gguf_text("input-last-dimension")},
           {"sign_mode", gguf_text("explicit")},
           {"sign_widths", gguf_integers({64})},
           {"sign_values", gguf_integers(std::vector(64, -1))},
           {"weight_names", gguf_texts({"blk.0.attn_q.weight", "output.weight"})},
           {"inverse_weight_names", gguf_texts({"token_embd.weight"})}}) {
    file.values["prism.hadamard." + key] = value;
  }
  return file;
}

}  // namespace

std::vector<std::string> seeds() {
  std::vector<std::string> all{
      rotated(bare_model(source_path("fixtures/families/llama/model.gguf"))).bytes()};
  for (const auto& folder : fixture_folders())
    all.push_back(bare_model(folder / "model.gguf").bytes());
  for (const std::string name : {"bert", "gemma4", "llama2", "qwen2", "t5"}) {
    all.push_back(read_file(source_path("tokenizer/data/" + name + ".gguf")));
  }
  return all;
}

void exercise(std::string_view input) {
  static const TempDir folder;
  write_file(folder / "model.gguf", with_weights(input));
  const Checkpoint checkpoint = Checkpoint::open(folder / "model.gguf");
  stored_chat_templates(checkpoint);
  stored_sampling(checkpoint);
  if (checkpoint.tensors().empty()) {
    use_tokenizer(checkpoint);
  } else {
    use_weights(checkpoint, std::hash<std::string_view>()(input));
  }
}

}  // namespace tensai::fuzz
