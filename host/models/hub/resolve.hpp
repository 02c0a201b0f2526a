// From what the user typed to a model on the disk.
#pragma once

#include <optional>

#include "host/models/hub/contents.hpp"

namespace tensai {

// As `resolve_model`, which gives only the item's GGUF or folder.
CachedItem resolve_item(std::string_view reference, ModelFiles files, const HubOptions& options);

// The same without the network. Empty if it would have to be downloaded, or is no model.
std::optional<CachedItem> find_item(std::string_view reference, const HubOptions& options);

// Takes only the name of a model on a hub or a registry, for which a tag is then optional.
CachedItem pull_item(std::string_view name, const HubOptions& options);

// Whether `resolve_model` would look for it in a registry of Ollama's kind.
bool names_registry_model(std::string_view reference);

}  // namespace tensai
