#pragma once

#include <memory>

#include "host/core/graph/adapter.hpp"

namespace tensai {

// Reads PEFT's folder or llama.cpp's GGUF, whose own scale is multiplied by `scale`. Fails, naming
// the file, for anything but plain LoRA.
std::shared_ptr<const Adapter> read_adapter(const std::filesystem::path& path, float scale);

}  // namespace tensai
