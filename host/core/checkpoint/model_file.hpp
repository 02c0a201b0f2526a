// What the readers of a model's files have in common.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "host/core/checkpoint/checkpoint.hpp"

namespace tensai {

// As the safetensors format limits its header.
inline constexpr size_t kMaxJsonBytes = 100'000'000;
// That become objects in memory, which take far more room than their text.
inline constexpr size_t kMaxJsonValues = 2'000'000;
inline constexpr size_t kMaxJsonDepth = 32;

// Refuses what a failed download leaves: an empty file, a Git LFS pointer or a web page.
Mapping map_model_file(const std::filesystem::path& path);
// Of one that is still arriving, its header and then zeros.
Mapping map_weight_file(const std::filesystem::path& path, const ArrivingFiles& arriving);
// Also refuses a file that is too large, or cannot be UTF-8 text.
Mapping map_text_file(const std::filesystem::path& path, size_t most_bytes = kMaxJsonBytes);

// True for a broken link too, so that reading it reports the fault.
bool is_present(const std::filesystem::path& path);

// Runs `read`, making sure that its errors name the file.
void within_file(const std::filesystem::path& path, const std::function<void()>& read);

// Words for one of nlohmann's parse errors, which may have come at the end of the text.
std::string json_fault(const std::exception& error, bool at_end);

// Whether the JSON had an object or a mixed list there, and so has only dotted keys below `key`.
bool has_parts(const SettingsFile& file, std::string_view key);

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
std::vector<GgufFile> read_gguf_parts(const std::filesystem::path& path,
                                      const ArrivingFiles& arriving);
WeightFile read_safetensors(const std::filesystem::path& path);
// model.safetensors, or the shards that the index lists.
std::vector<WeightFile> read_safetensors_shards(const std::filesystem::path& folder,
                                                const ArrivingFiles& arriving);

}  // namespace tensai
