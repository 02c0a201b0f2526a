#pragma once

#include <filesystem>
#include <span>
#include <string_view>

#include "host/models/hub/hub.hpp"

namespace tensai {

// The user's options, with a `screen` that refuses what no family runs.
HubOptions screening_options(std::span<const std::filesystem::path> first_folders);

// As `resolve_model`, but a model that would not load is refused before its weights are downloaded.
// `first_folders` are searched first for plugins.
std::filesystem::path resolve_supported_model(std::string_view reference,
                                              std::span<const std::filesystem::path> first_folders);

}  // namespace tensai
