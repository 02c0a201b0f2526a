#pragma once

#include <filesystem>

#include "host/models/hub/downloader.hpp"
#include "host/models/hub/files.hpp"
#include "host/models/hub/hub.hpp"
#include "host/models/hub/names.hpp"

namespace tensai {

// Creates a repository's folder, and waits until no other process downloads into it.
File lock_for_download(const std::filesystem::path& folder, const HubOptions& options);

// Writes to `list` the names of the optional files that are not in `folder`.
void list_absent_files(const std::filesystem::path& folder, const std::filesystem::path& list);

// Fails for a download that cannot fit, since it would leave the disk full.
void check_room(const std::vector<RemoteFile>& files, const std::filesystem::path& folder);

// Shows `options.screen` the headers of `weights`. `model` is the folder, or a GGUF in it. What is
// no header at all is left for the loader to name.
void screen_headers(Downloader& source, const std::vector<RemoteFile>& weights,
                    const std::filesystem::path& folder, const std::filesystem::path& model,
                    const HubOptions& options);

// Downloads what our cache lacks of a model, and returns its folder or first GGUF part. A GGUF
// comes with its projector. Weights that Hugging Face's cache has are linked to instead.
std::filesystem::path pull(HubName name, ModelFiles files, const HubOptions& options);

}  // namespace tensai
