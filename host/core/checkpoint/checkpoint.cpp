#include "host/core/checkpoint/checkpoint.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "host/core/checkpoint/dialects.hpp"
#include "host/core/checkpoint/model_file.hpp"
#include "host/core/support/fail.hpp"
#include "tensai/encodings.hpp"

namespace tensai {
namespace {

namespace fs = std::filesystem;

std::string unsupported_type(const TensorEntry& entry) {
  return fmt::format("has the unsupported type {} (supported: {})", entry.type,
                     fmt::join(kEncodings | std::views::transform(&Encoding::name), ", "));
}

// The bytes that the entry's shape needs.
size_t tensor_size(const WeightFile& file, const TensorEntry& entry, const Encoding& encoding) {
  const auto refuse = [&](std::string_view problem) {
    fail("{}: tensor {} of type {} and shape [{}] {}", file.path.string(), entry.name, entry.type,
         fmt::join(entry.shape, ", "), problem);
  };
  if ((entry.shape.empty() ? 1 : entry.shape.back()) % encoding.block_size != 0) {
    refuse(fmt::format("has rows that are not a multiple of {}", encoding.block_size));
  }
  size_t size = encoding.block_bytes;
  for (const size_t extent : entry.shape) {
    if (__builtin_mul_overflow(size, extent, &size)) refuse("is impossibly large");
  }
  size /= encoding.block_size;
  if (entry.size && *entry.size != size) {
    refuse(fmt::format("needs {} bytes, but is given {}", size, *entry.size));
  }
  return size;
}

std::string_view required_string(const SettingsFile& file, std::string_view key) {
  const std::string_view value = file.string(key).value_or("");
  if (value.empty()) fail("{}: {} is missing", file.path().string(), key);
  return value;
}

}  // namespace

void Checkpoint::refuse_quantized_config() const {
  for (const auto& [key, value] : config_.values()) {
    constexpr std::string_view kField = "quantization_config.";
    const size_t found = key.find(kField);
    if (found == std::string::npos) continue;
    const auto method = config_.string(key.substr(0, found + kField.size()) + "quant_method");
    if (method == "mxfp4") continue;
    fail("{}: quantization_config ({}) is not supported; use the unquantized model or a GGUF",
         config_.path().string(), method.value_or("with no quant_method"));
  }
}

Checkpoint Checkpoint::open(const fs::path& path, const ArrivingFiles& arriving) {
  Checkpoint checkpoint(path, arriving);
  if (checkpoint.container_ == Container::safetensors) {
    checkpoint.refuse_quantized_config();
    for (WeightFile& shard : read_safetensors_shards(path, arriving))
      checkpoint.add_weights(std::move(shard));
    checkpoint.join_mxfp4_tensors();
  }
  return checkpoint;
}

Checkpoint Checkpoint::open_without_weights(const fs::path& path) { return {path, {}}; }

Checkpoint Checkpoint::open_adapter(const fs::path& path) {
  if (std::error_code unreadable; !fs::is_directory(path, unreadable)) return open(path);
  const fs::path config = path / "adapter_config.json";
  const fs::path weights = path / "adapter_model.safetensors";
  if (!is_present(config))
    fail("{} has no adapter_config.json; name a PEFT folder or a GGUF adapter", path.string());
  if (!is_present(weights)) {
    fail("{} is missing; other formats, such as adapter_model.bin, are not read", weights.string());
  }
  return {path, SettingsFile::read_json(config), read_safetensors(weights)};
}

Checkpoint::Checkpoint(fs::path folder, SettingsFile config, WeightFile weights)
    : container_(Container::safetensors),
      path_(std::move(folder)),
      has_values_(true),
      config_(std::move(config)) {
  add_weights(std::move(weights));
}

Checkpoint::Checkpoint(fs::path path, const ArrivingFiles& arriving)
    : path_(std::move(path)), has_values_(arriving.empty()) {
  if (std::error_code unreadable; fs::is_directory(path_, unreadable)) {
    read_config();
  } else {
    read_gguf(arriving);
  }
}

void Checkpoint::read_gguf(const ArrivingFiles& arriving) {
  container_ = Container::gguf;
  std::vector<GgufFile> parts = read_gguf_parts(path_, arriving);
  translate_dialect(parts.front());
  config_ = std::move(parts.front().metadata);
  encoded_settings_ = std::move(parts.front().encoded);
  architecture_ = config_.string("general.type") == "imatrix"
                      ? "imatrix"
                      : required_string(config_, "general.architecture");
  for (GgufFile& part : parts) add_weights(std::move(part.weights));
}

void Checkpoint::read_config() {
  container_ = Container::safetensors;
  if (!is_present(path_ / "config.json")) {
    fail("{} has no config.json; name a Hugging Face model folder or a GGUF file", path_.string());
  }
  config_ = SettingsFile::read_json(path_ / "config.json");
  architecture_ = required_string(config_, "model_type");
}

void Checkpoint::add_weights(WeightFile file) {
  const std::string where = file.path.string();
  const auto data = file.mapping.bytes().subspan(std::min(file.data_start, file.mapping.size()));
  std::ranges::sort(file.entries, {}, &TensorEntry::offset);
  size_t used = 0;
  for (TensorEntry& entry : file.entries) {
    if (tensors_.contains(entry.name) || unreadable_.contains(entry.name)) {
      fail("{}: tensor {} appears twice in the model", where, entry.name);
    }
    const Encoding* encoding = find_encoding(entry.type);
    // Folders often hold integer buffers that no family reads. A GGUF holds only weights.
    if (encoding == nullptr && container_ == Container::gguf) {
      fail("{}: tensor {} {}", where, entry.name, unsupported_type(entry));
    }
    const size_t size = encoding != nullptr ? tensor_size(file, entry, *encoding) : *entry.size;
    if (entry.offset > data.size() || size > data.size() - entry.offset) {
      fail(
          "{} is cut short: tensor {} needs {} bytes at offset {}, but the data has only {}; "
          "download it again",
          where, entry.name, size, entry.offset, data.size());
    }
    if (size == 0) {
      unreadable_.emplace(entry.name, "is empty");
      continue;
    }
    if (entry.offset < used) {
      const bool has_q2 = std::ranges::count(file.entries, "Q2_0", &TensorEntry::type) != 0;
      fail("{}: tensor {} overlaps another{}", where, entry.name,
           has_q2 ? "; if this is one of PrismML's early Q2_0 files, use its PQ2_0 one" : "");
    }
    used = entry.offset + size;
    if (encoding == nullptr) {
      unreadable_.emplace(entry.name, unsupported_type(entry));
      if (entry.type != "U8") continue;
      tensor_size(file, entry, {.block_size = 1, .block_bytes = 1});
      byte_tensors_.emplace(
          entry.name, Tensor{nullptr, std::move(entry.shape), data.subspan(entry.offset, size)});
    } else {
      tensors_.emplace(entry.name,
                       Tensor{encoding, std::move(entry.shape), data.subspan(entry.offset, size)});
    }
  }
  files_.push_back(std::move(file.mapping));
}

void Checkpoint::join_mxfp4_tensors() {
  constexpr std::string_view kSuffix = "_blocks";
  for (const auto& [name, blocks] : byte_tensors_) {
    if (!name.ends_with(kSuffix)) continue;
    const Encoding* encoding = find_encoding("MXFP4");
    const std::string scales_name = name.substr(0, name.size() - kSuffix.size()) + "_scales";
    const auto scales = byte_tensors_.find(scales_name);
    std::vector<size_t> shape = blocks.shape;
    const bool has_blocks = shape.size() >= 2 && shape.back() == encoding->block_size / 2;
    if (has_blocks) shape.pop_back();
    if (!has_blocks || scales == byte_tensors_.end() || scales->second.shape != shape) {
      fail("{}: tensor {} should hold MXFP4 blocks of 16 bytes, and {} one byte for each",
           path_.string(), name, scales_name);
    }
    shape.back() *= encoding->block_size;
    tensors_.emplace(name, Tensor{encoding, std::move(shape), blocks.bytes, scales->second.bytes});
  }
}

std::vector<fs::path> Checkpoint::file_paths() const {
  std::vector<fs::path> paths(files_.size());
  std::ranges::transform(files_, paths.begin(), &Mapping::path);
  return paths;
}

const Tensor* Checkpoint::find_tensor(std::string_view name) const {
  const auto found = tensors_.find(name);
  return found == tensors_.end() ? nullptr : &found->second;
}

const Tensor& Checkpoint::tensor(std::string_view name) const {
  if (const Tensor* found = find_tensor(name)) return *found;
  const auto reason = unreadable_.find(name);
  fail("{}: tensor {} {}", path_.string(), name,
       reason == unreadable_.end() ? "is missing" : reason->second);
}

}  // namespace tensai
