#pragma once

#include <filesystem>

#include "host/models/hub/files.hpp"
#include "host/models/hub/hub.hpp"
#include "host/models/hub/names.hpp"

namespace tensai {

// Creates a repository's folder, and waits until no other process downloads into it.
File lock_for_download(const std::filesystem::path& folder, const HubOptions& options);

// Writes to `list` the names of the optional files that are not in `folder`.
void list_absent_files(const std::filesystem::path& folder, const std::filesystem::path& list);

// Downloads what our cache lacks of a model, and returns its folder or first GGUF part. Weights
// that Hugging Face's cache has are linked to instead.
std::filesystem::path pull(const HubName& name, ModelFiles files, const HubOptions& options);

}  // namespace tensai
