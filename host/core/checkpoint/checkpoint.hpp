#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "host/core/checkpoint/arriving.hpp"
#include "host/core/checkpoint/settings.hpp"
#include "host/core/platform/mapping.hpp"
#include "tensai/text_rules.hpp"

namespace tensai {

struct Encoding;
struct WeightFile;

enum class Container { gguf, safetensors };

// A tensor in a mapped file. Its bytes are known to match its shape; they may be unaligned.
struct Tensor {
  const Encoding* encoding = nullptr;
  std::vector<size_t> shape;  // outermost axis first, in both containers
  std::span<const std::byte> bytes;
  // Safetensors keeps MXFP4 in two tensors, `_blocks` and `_scales`. They are one here, under the
  // first name: `bytes` has only the codes, two neighbours a byte, and this a byte for each block.
  std::span<const std::byte> scales;
};

// A validated GGUF file or Hugging Face folder.
class Checkpoint {
 public:
  using Settings = SettingsFile::Values;
  using Tensors = std::map<std::string, Tensor, std::less<>>;
  using EncodedSettings = std::vector<std::pair<std::string_view, std::string_view>>;

  // Takes a folder, a GGUF file, or any part of a split GGUF.
  static Checkpoint open(const std::filesystem::path& path, const ArrivingFiles& arriving = {});
  // For a tokenizer or a template: a folder's weights are not read, and need not be there.
  static Checkpoint open_without_weights(const std::filesystem::path& path);
  // A LoRA adapter: a GGUF, or PEFT's folder, whose settings are those of adapter_config.json.
  static Checkpoint open_adapter(const std::filesystem::path& path);

  Container container() const { return container_; }
  const std::filesystem::path& path() const { return path_; }
  // `general.architecture` or `model_type`. An importance matrix has "imatrix".
  std::string_view architecture() const { return architecture_; }

  // GGUF metadata, or config.json with nested objects as dotted keys and nulls left out.
  const Settings& settings() const { return config_.values(); }
  // The same, with calls that check a value's type.
  const SettingsFile& config() const { return config_; }
  // A GGUF's keys, each with the bytes of its type and value.
  const EncodedSettings& encoded_settings() const { return encoded_settings_; }
  const Tensors& tensors() const { return tensors_; }
  // False if only their names and shapes have arrived.
  bool has_values() const { return has_values_; }
  // Those that hold the weights.
  std::span<const Mapping> files() const { return files_; }
  std::vector<std::filesystem::path> file_paths() const;
  // Null when absent.
  const Setting* find_setting(std::string_view key) const { return config_.find(key); }
  const Tensor* find_tensor(std::string_view name) const;
  // Fails when absent, saying so if the tensor is there but cannot be read.
  const Tensor& tensor(std::string_view name) const;

  // Fails for a folder whose weights are quantized in a way that is not read.
  void refuse_quantized_config() const;

  // What the model's family adds to its files.
  const TextRules& text_rules() const { return text_rules_; }
  void set_text_rules(TextRules rules) { text_rules_ = std::move(rules); }

 private:
  Checkpoint(std::filesystem::path path, const ArrivingFiles& arriving);
  Checkpoint(std::filesystem::path folder, SettingsFile config, WeightFile weights);
  void read_gguf(const ArrivingFiles& arriving);
  void read_config();
  void add_weights(WeightFile file);
  void join_mxfp4_tensors();

  Container container_ = Container::gguf;
  std::filesystem::path path_;
  bool has_values_;
  std::string_view architecture_;
  SettingsFile config_;
  EncodedSettings encoded_settings_;
  Tensors tensors_;
  Tensors byte_tensors_;                                        // of type U8, with no encoding
  std::map<std::string, std::string, std::less<>> unreadable_;  // name to reason
  std::vector<Mapping> files_;
  TextRules text_rules_;
};

}  // namespace tensai
