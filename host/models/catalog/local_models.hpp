// The models on this machine, whichever program stored them, each with what goes with it.
#pragma once

#include <ctime>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "host/models/hub/hub.hpp"

namespace tensai {

struct CachedItem;

struct LocalModel {
  std::string name;
  std::filesystem::path path;       // a GGUF file or a folder
  std::filesystem::path projector;  // this and the next three may be empty
  std::filesystem::path adapter;
  std::string system;
  std::string parameters;  // Ollama's, as a JSON object
  std::string digest;  // 64 hexadecimal digits: its manifest's hash, or one of its size and date
  size_t bytes = 0;
  std::time_t modified = 0;
  bool borrowed = false;  // from another program's store, which is never written
};

// Sorted, with each name once. It opens no checkpoint, and leaves out what is damaged.
std::vector<LocalModel> local_models(const HubOptions& options);

// By any spelling of a cached model's name, which is never taken for a path. It uses no network.
// Fails if several models fit, or the one that does is damaged. The message is fit for a client.
std::optional<LocalModel> find_local_model(std::string_view name, const HubOptions& options);

// What -model means: a path, a cached name, or a name to download. One that would not load is
// refused before its weights come. `first_plugin_folders` are searched first for its family.
LocalModel locate_model(std::string_view reference,
                        std::span<const std::filesystem::path> first_plugin_folders = {});

// The same for the sake of a model's defaults, before it is opened. Empty for what is no model. So
// it is for a repository that is not cached, which has no defaults and can wait for its download.
std::optional<LocalModel> locate_for_defaults(
    std::string_view reference, std::span<const std::filesystem::path> first_plugin_folders);

// Downloads a model unless it is cached. The name is never taken for a path. `options.progress` may
// throw to cancel. See `screening_options` for `options.screen`.
LocalModel pull_model(std::string_view name, const HubOptions& options);

// Fails, naming the file, if its manifest or a layer is damaged.
LocalModel local_model(const CachedItem& item);

// Of files and folders. What cannot be read counts as nothing.
size_t bytes_on_disk(const std::vector<std::filesystem::path>& paths);

}  // namespace tensai
