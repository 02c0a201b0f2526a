#pragma once

#include <filesystem>

#include "host/hub/hub.hpp"
#include "host/hub/names.hpp"

namespace tensai {

// Downloads what the cache lacks of a model, and returns its folder or first GGUF part.
std::filesystem::path pull(const HubName& name, ModelFiles files, const HubOptions& options);

}  // namespace tensai
