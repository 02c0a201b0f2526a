// What the protocols tell of a model.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

namespace tensai {

// Of a model that is loaded.
struct ModelState {
  size_t context = 0;
  std::string_view precision;    // as the flag that asks for it
  std::string_view weight_type;  // of most of its matrices' values
  size_t gpu_bytes = 0;          // of its weights
};

struct ModelDescription {
  std::string id;
  std::string_view kind;                  // generation, embedding or rerank
  std::vector<std::string> capabilities;  // by Ollama's names
  std::string_view format;                // gguf or safetensors
  std::string family;
  std::string file_type;  // such as Q4_K_M or BF16
  size_t parameters = 0;
  size_t context_length = 0;
  size_t embedding_length = 0;
  std::optional<ModelState> state;

  bool can(std::string_view capability) const {
    return std::ranges::contains(capabilities, capability);
  }
};

}  // namespace tensai
