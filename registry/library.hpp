#pragma once

#include <filesystem>

#include "tensai/abi/plugin.h"

namespace tensai {

// Loads a library for the rest of the process. `path` must be absolute.
const tensai_plugin& load_entry(const std::filesystem::path& path);

std::filesystem::path program_path();

}  // namespace tensai
