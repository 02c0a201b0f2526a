// What the readers of a model's files have in common.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "host/checkpoint/checkpoint.hpp"

namespace tensai {

// Refuses the pointer that Git leaves in place of a file it has not fetched.
Mapping map_model_file(const std::filesystem::path& path);

// True for a broken link too, so that reading it reports the fault.
bool is_present(const std::filesystem::path& path);

// A tensor as a file's header describes it, not yet checked.
struct TensorEntry {
  std::string name;
  std::string type;
  std::vector<size_t> shape;
  size_t offset = 0;           // from the start of the data
  std::optional<size_t> size;  // in bytes, where the header states it
};

struct WeightFile {
  std::filesystem::path path;
  Mapping mapping;
  size_t data_start = 0;
  std::vector<TensorEntry> entries;
};

struct GgufFile {
  SettingsFile metadata;
  WeightFile weights;
  Checkpoint::EncodedSettings encoded;
};

// All parts of the split that `path` belongs to, in order, or the file alone.
std::vector<GgufFile> read_gguf_parts(const std::filesystem::path& path);
// model.safetensors, or the shards that the index lists.
std::vector<WeightFile> read_safetensors_shards(const std::filesystem::path& folder);

}  // namespace tensai
