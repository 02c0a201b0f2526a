#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "host/support/mapping.hpp"

namespace tensai {

struct Encoding;

enum class Container { gguf, safetensors };

// A tensor in a mapped file. Its bytes are known to match its shape; they may be unaligned.
struct Tensor {
  const Encoding* encoding = nullptr;
  std::vector<size_t> shape;  // outermost axis first, in both containers
  std::span<const std::byte> bytes;
};

// Lists of booleans and integers are lists of numbers. Views live as long as their checkpoint.
using Setting = std::variant<bool, int64_t, double, std::string_view, std::vector<double>,
                             std::vector<std::string_view>>;

// A validated GGUF file or Hugging Face folder.
class Checkpoint {
 public:
  using Settings = std::map<std::string, Setting, std::less<>>;
  using Tensors = std::map<std::string, Tensor, std::less<>>;

  static Checkpoint open(const std::filesystem::path& path);

  Container container() const;
  const std::filesystem::path& path() const;
  // `general.architecture` or `model_type`.
  std::string_view architecture() const;

  // GGUF metadata, or config.json with nested objects as dotted keys and nulls left out.
  const Settings& settings() const;
  const Tensors& tensors() const;
  // Null when absent.
  const Setting* find_setting(std::string_view key) const;
  const Tensor* find_tensor(std::string_view name) const;
};

}  // namespace tensai
