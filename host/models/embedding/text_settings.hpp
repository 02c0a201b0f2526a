// What a sentence-transformers model does around its encoder, besides pooling.
#pragma once

#include <string>
#include <string_view>

#include "host/core/checkpoint/checkpoint.hpp"

namespace tensai {

struct TextSettings {
  size_t most_tokens = 0;    // that it was trained on; 0 if only its positions limit a text
  size_t dimensions = 0;     // of a vector that are kept; 0 for all
  std::string prefix;        // the default prompt, which stands before every text
  bool pools_prefix = true;  // whether that prompt's rows count towards the vector
  bool lowercase = false;
};

// The start of the keys under which `quantize` keeps these. llama.cpp's converter drops them.
inline constexpr std::string_view kGgufTextSettings = "sentence_transformers.";

// The defaults for any other model.
TextSettings read_text_settings(const Checkpoint& checkpoint);

}  // namespace tensai
