// The models on this machine, and what each can do.
#pragma once

#include <ctime>
#include <span>
#include <string>
#include <vector>

#include "host/core/scheduler/pack_cache.hpp"
#include "host/models/catalog/local_models.hpp"

namespace tensai {

class Registry;
struct StoredTemplates;

// The repack cache inside the user's cache folder, with the limit that TENSAI_REPACK_GIB sets.
PackCacheOptions user_pack_cache();

// Of tools, think, embed, rerank, vision, insert and completion. It plans the model and loads its
// tokenizer, so keep the result by the model's digest. Fails if the model would not load.
// `from_user` stands in for its chat templates, unless it is null.
std::vector<std::string> abilities_of(const LocalModel& model, Registry& registry,
                                      const StoredTemplates* from_user);

// Whether it has a projector that some family can run.
bool has_usable_projector(const LocalModel& model, Registry& registry);

struct ListedModel {
  std::string name;
  std::string kind;                    // a model type, gguf, diffusers or comfyui
  std::vector<std::string> abilities;  // tools, think, embed, rerank, vision, image
  std::string problem;                 // why it would not load
  size_t bytes = 0;                    // with its entries in the repack cache
  std::time_t modified = 0;
  std::string_view keeper;  // another program's store that it lies in, or empty
};

struct Catalog {
  std::vector<ListedModel> models;
  std::vector<std::string> others;  // names in the cache that are no models
  size_t packed_bytes = 0;          // of the whole repack cache
};

// Plans each model as loading it would, but reads no weights.
Catalog list_models(std::span<const std::filesystem::path> first_plugin_folders);

// Removes one model of our own cache, and its packed weights. The name is never taken for a path.
// Returns the bytes that this frees.
size_t remove_model(std::string_view name);

}  // namespace tensai
