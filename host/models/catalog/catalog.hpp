// The models on this machine, and what each can do.
#pragma once

#include <ctime>
#include <span>
#include <string>
#include <vector>

#include "host/core/scheduler/pack_cache.hpp"
#include "host/models/hub/hub.hpp"

namespace tensai {

// The repack cache inside the user's cache folder, with the limit that TENSAI_REPACK_GIB sets.
PackCacheOptions user_pack_cache();

struct ListedModel {
  std::string name;
  std::string kind;                    // a model type, gguf, diffusers or comfyui
  std::vector<std::string> abilities;  // tools, think, embed, image
  std::string problem;                 // why it would not load
  size_t bytes = 0;                    // with its entries in the repack cache
  std::time_t modified = 0;
  bool borrowed = false;  // from Hugging Face's cache
};

struct Catalog {
  std::vector<ListedModel> models;
  std::vector<std::string> others;  // names in the cache that are no models
  size_t packed_bytes = 0;          // of the whole repack cache
};

// Plans each model as loading it would, but reads no weights.
Catalog list_models(std::span<const std::filesystem::path> first_plugin_folders);

// Removes one model and its packed weights. Returns the bytes that this frees.
size_t remove_model(std::string_view name);

}  // namespace tensai
