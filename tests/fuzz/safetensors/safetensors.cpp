// A Hugging Face folder: its config, its shards and their index, and the settings beside them.
#include <array>

#include "host/core/checkpoint/stored.hpp"
#include "tests/checkpoint/model_files.hpp"
#include "tests/fuzz/model_use/model_use.hpp"
#include "tests/fuzz/target.hpp"

namespace tensai::fuzz {
namespace {

using namespace test;

constexpr std::array<std::string_view, 9> kFiles = {"config.json",
                                                    "generation_config.json",
                                                    "tokenizer_config.json",
                                                    "chat_template.jinja",
                                                    "model.safetensors.index.json",
                                                    "model.safetensors",
                                                    "model-00001-of-00003.safetensors",
                                                    "model-00002-of-00003.safetensors",
                                                    "model-00003-of-00003.safetensors"};

// In an input, a shard is its JSON and a sample of weights. The length in front is worked out, so
// that a mutation may change it. Anything that does not start as JSON is taken as it is.
std::string shard_from(std::string_view part) {
  if (!part.starts_with('{') || part.size() < kWeightSample) return std::string(part);
  return bytes_of<uint64_t>(part.size() - kWeightSample) + with_weights(part);
}

std::string seed_part(const std::filesystem::path& path) {
  if (!exists(path)) return "";
  std::string bytes = read_file(path);
  if (path.extension() != ".safetensors") return bytes;
  uint64_t length = 0;
  bytes.copy(reinterpret_cast<char*>(&length), sizeof length);
  return bytes.substr(sizeof length, length) + std::string(kWeightSample, '\x3C');
}

}  // namespace

std::vector<std::string> seeds() {
  std::vector<std::string> all;
  for (const auto& folder : fixture_folders()) {
    std::vector<std::string> files(kFiles.size());
    for (size_t i = 0; i < kFiles.size(); ++i) files[i] = seed_part(folder / kFiles[i]);
    if (all.empty()) {
      files[0].insert(1, R"("limits": [NaN, -Infinity],)");
      files[3] = "{{ messages }}";
    }
    all.push_back(join_files(files));
  }
  return all;
}

void exercise(std::string_view input) {
  static const TempDir folder;
  const std::vector<std::string_view> parts = split_files(input, kFiles.size());
  for (size_t i = 0; i < kFiles.size(); ++i) {
    write_or_remove(folder / kFiles[i],
                    kFiles[i].ends_with(".safetensors") ? shard_from(parts[i]) : parts[i]);
  }
  const Checkpoint checkpoint = Checkpoint::open(folder.path());
  stored_chat_templates(checkpoint);
  stored_sampling(checkpoint);
  use_weights(checkpoint, std::hash<std::string_view>()(input));
}

}  // namespace tensai::fuzz
