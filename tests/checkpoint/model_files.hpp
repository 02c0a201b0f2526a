// Builds model files byte by byte, so that a test can get any one thing wrong.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "tests/support/files.hpp"

namespace tensai::test {

template <class Value>
std::string bytes_of(Value value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

inline std::string gguf_string(const std::string& text) {
  return bytes_of<uint64_t>(text.size()) + text;
}

// Values, each with its type in front.
inline std::string gguf_text(const std::string& text) { return bytes_of(8) + gguf_string(text); }
inline std::string gguf_integer(int32_t value) { return bytes_of(5) + bytes_of(value); }

inline std::string gguf_integers(const std::vector<int32_t>& items) {
  std::string bytes = bytes_of(9) + bytes_of(5) + bytes_of<uint64_t>(items.size());
  for (const int32_t item : items) bytes += bytes_of(item);
  return bytes;
}

inline std::string gguf_texts(const std::vector<std::string>& items) {
  std::string bytes = bytes_of(9) + bytes_of(8) + bytes_of<uint64_t>(items.size());
  for (const std::string& item : items) bytes += gguf_string(item);
  return bytes;
}

struct GgufTensor {
  std::string name;
  std::vector<uint64_t> dimensions;  // innermost first
  uint32_t type = 0;
  uint64_t offset = 0;
};

struct Gguf {
  uint32_t version = 3;
  std::map<std::string, std::string> values = {{"general.architecture", gguf_text("toy")}};
  std::vector<GgufTensor> tensors;
  size_t alignment = 32;
  std::string data;

  std::string bytes() const {
    std::string out = "GGUF" + bytes_of(version) + bytes_of<uint64_t>(tensors.size()) +
                      bytes_of<uint64_t>(values.size());
    for (const auto& [key, value] : values) out += gguf_string(key) + value;
    for (const GgufTensor& tensor : tensors) {
      out += gguf_string(tensor.name) + bytes_of(static_cast<uint32_t>(tensor.dimensions.size()));
      for (const uint64_t extent : tensor.dimensions) out += bytes_of(extent);
      out += bytes_of(tensor.type) + bytes_of(tensor.offset);
    }
    out.resize((out.size() + alignment - 1) / alignment * alignment);
    return out + data;
  }
};

inline std::string safetensors(const std::string& header, const std::string& data = "") {
  return gguf_string(header) + data;
}

using Files = std::map<std::string, std::string>;

// Writes `files`, and a config and weights where they have none.
inline void write_model_folder(const std::filesystem::path& folder, Files files) {
  files.try_emplace("config.json", R"({"model_type": "toy"})");
  if (!files.contains("model.safetensors.index.json"))
    files.try_emplace("model.safetensors", safetensors("{}"));
  for (const auto& [name, bytes] : files) write_file(folder / name, bytes);
}

}  // namespace tensai::test
