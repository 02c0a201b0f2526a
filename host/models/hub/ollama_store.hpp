// A store in Ollama's layout: manifests/HOST/OWNER/MODEL/TAG lists layers, which lie in
// blobs/sha256-HEX. Our cache has one too, for the models that we pull from a registry.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "host/models/hub/hub.hpp"
#include "host/models/hub/ollama_name.hpp"

namespace tensai {

struct OllamaLayer {
  std::string kind;    // model, projector, adapter, system, params, template...
  std::string digest;  // SHA-256, in hexadecimal
  uint64_t size = 0;

  std::string file_name() const { return "sha256-" + digest; }
  bool is_in(const std::filesystem::path& blobs) const;
};

struct OllamaManifest {
  std::filesystem::path blobs;
  std::vector<OllamaLayer> layers;

  // Fails, naming the file, if it is damaged or describes no GGUF model. Of a list of manifests,
  // it takes the GGUF one that the store has.
  static OllamaManifest read(const std::filesystem::path& file, const std::filesystem::path& store);

  // The first layer of this kind; empty if there is none. Fails if its file is missing or cut.
  std::filesystem::path blob(std::string_view kind) const;
  // Whether every layer's file is there, at its full size.
  bool is_complete() const;
  // The contents of a short one.
  std::string text_of(std::string_view kind) const;
};

struct StoredManifest {
  OllamaName name;
  std::filesystem::path file;
};

// One for each name. None is read.
std::vector<StoredManifest> stored_manifests(const std::filesystem::path& store);
// The store that such a file lies in.
std::filesystem::path store_of(const std::filesystem::path& manifest);

// Empty if there is no cache.
std::filesystem::path own_store(const HubOptions& options);

// The layers' files, and what has arrived of others, that no manifest but this one needs.
std::vector<std::filesystem::path> unshared_blobs(const std::filesystem::path& manifest);

}  // namespace tensai
