// What the caches hold, told by the names of the files alone.
#pragma once

#include <vector>

#include "host/models/hub/hub.hpp"

namespace tensai {

inline constexpr std::string_view kHuggingFaceCache = "Hugging Face's cache";

struct CachedItem {
  // `other` is no model: an unfinished download, or something that another program keeps here.
  enum class Form { folder, gguf, projector, manifest, diffusers, comfyui, other };

  std::string name;  // as `-model` takes it
  Form form;
  std::filesystem::path path;
  std::vector<std::filesystem::path> parts;  // the files and folders that belong to it
  std::string_view keeper;                   // another program's store that it lies in, or empty
};

// Sorted by name, ignoring case. Of two with one name, ours comes first.
std::vector<CachedItem> cached_items(const HubOptions& options);
// Only the language models whose download has ended.
std::vector<CachedItem> whole_items(const HubOptions& options);

// For a folder or a GGUF file anywhere.
CachedItem item_at(const std::filesystem::path& path, std::string name);
// What `Checkpoint::open` takes.
std::filesystem::path weights_of(const CachedItem& item);
// The mmproj file beside a GGUF; empty if none belongs to it.
std::filesystem::path projector_of(const CachedItem& item);

// The name of the item at this path in our cache, or else `reference` itself.
std::string name_at(std::string_view reference, const HubOptions& options);

// The item with this name, and as its parts all that no other item needs. Fails for an
// organization, and for whatever lies outside our own cache.
CachedItem removable_item(std::string_view name, const HubOptions& options);
// Also removes the folders that this leaves empty. Links are removed, not followed. Fails while a
// download into its repository is running.
void remove_item(const CachedItem& item, const HubOptions& options);

}  // namespace tensai
