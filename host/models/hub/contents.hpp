// What the caches hold, told by the names of the files alone.
#pragma once

#include <vector>

#include "host/models/hub/hub.hpp"

namespace tensai {

struct CachedItem {
  // `other` is no model: an unfinished download, or something that another program keeps here.
  enum class Form { folder, gguf, diffusers, comfyui, other };

  std::string name;  // as `-model` takes it
  Form form;
  std::filesystem::path path;
  std::vector<std::filesystem::path> parts;  // the files and folders that belong to it
  bool borrowed = false;                     // from Hugging Face's cache
};

// Sorted by name, ignoring case.
std::vector<CachedItem> cached_items(const HubOptions& options);

// The item with this name or this path in the cache. Fails for an organization, and for whatever
// lies outside our own cache.
CachedItem removable_item(std::string_view name, const HubOptions& options);
// Also removes the folders that this leaves empty. Links are removed, not followed. Fails while a
// download into its repository is running.
void remove_item(const CachedItem& item, const HubOptions& options);

}  // namespace tensai
