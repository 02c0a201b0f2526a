#pragma once

#include <filesystem>

#include "host/models/hub/hub.hpp"
#include "host/models/hub/ollama_name.hpp"

namespace tensai {

// Downloads what our own store lacks of a model, and returns its manifest. That is written before
// the weights come, so that an unfinished download can be listed and removed.
std::filesystem::path pull_from_registry(const OllamaName& name, const HubOptions& options);

}  // namespace tensai
