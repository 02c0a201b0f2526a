#include "host/models/hub/ollama_store.hpp"

#include <algorithm>
#include <ranges>
#include <set>

#include "host/core/checkpoint/model_file.hpp"
#include "host/core/support/fail.hpp"
#include "host/models/hub/cache.hpp"
#include "host/models/hub/digest.hpp"
#include "host/models/hub/files.hpp"

namespace tensai {
namespace {

namespace fs = std::filesystem;

constexpr size_t kLongestTextLayer = 1 << 20;

// It becomes a file's name, so nothing but a hash may pass.
std::string digest_at(const SettingsFile& file, const std::string& key) {
  const std::string digest = lower_case(file.string(key).value_or(""));
  const bool is_named = digest.starts_with("sha256:") || digest.starts_with("sha256-");
  if (!is_named || !is_sha256(digest.substr(7))) {
    fail("{}: {} should be sha256: and 64 hexadecimal digits", file.path().string(), key);
  }
  return digest.substr(7);
}

std::vector<OllamaLayer> layers_at(const SettingsFile& file, const std::string& prefix) {
  std::vector<OllamaLayer> layers;
  for (std::string key; has_parts(file, key = text(prefix, "layers.", layers.size()));) {
    const std::string_view type = file.string(key + ".mediaType").value_or("");
    const int64_t size = file.integer(key + ".size").value_or(-1);
    if (type.empty() || size < 0) {
      fail("{}: {} should have a mediaType and a size", file.path().string(), key);
    }
    layers.push_back({std::string(type.substr(type.rfind('.') + 1)),
                      digest_at(file, key + ".digest"), static_cast<uint64_t>(size)});
  }
  return layers;
}

// A list has a manifest for each of Ollama's runners, in place or as a blob.
std::vector<OllamaLayer> layers_in_list(const SettingsFile& list, const fs::path& blobs) {
  for (const std::string_view runner : {"llamacpp", "ggml"}) {
    std::string key;
    for (size_t index = 0; has_parts(list, key = text("manifests.", index)); ++index) {
      if (list.string(key + ".runner") != runner) continue;
      if (has_parts(list, key + ".layers")) return layers_at(list, key + '.');
      const fs::path child =
          blobs / OllamaLayer{.digest = digest_at(list, key + ".digest")}.file_name();
      if (is_file(child)) return layers_at(SettingsFile::read_json(child), "");
    }
  }
  return {};
}

void add_manifests(const fs::path& folder, const std::string& name, int depth,
                   std::vector<StoredManifest>& found) {
  for (const fs::path& entry : entries_of(folder)) {
    std::string part = entry.filename();
    if (const size_t colon = lower_case(part).find("%3a"); colon != std::string::npos) {
      part.replace(colon, 3, ":");
    }
    if (depth < 3) {
      add_manifests(entry, name + part + (depth == 2 ? ':' : '/'), depth + 1, found);
    } else if (auto parsed = OllamaName::parse(name + part); parsed && is_file(entry)) {
      found.push_back({*std::move(parsed), entry});
    }
  }
}

std::set<std::string> blob_names(const fs::path& manifest) {
  try {
    return OllamaManifest::read(manifest, store_of(manifest)).layers |
           std::views::transform(&OllamaLayer::file_name) | std::ranges::to<std::set>();
  } catch (const Error&) {
    return {};  // a damaged manifest can be removed, and keeps no other model from that
  }
}

}  // namespace

OllamaManifest OllamaManifest::read(const fs::path& file, const fs::path& store) {
  const SettingsFile settings = SettingsFile::read_json(file);
  OllamaManifest manifest{.blobs = store / "blobs"};
  manifest.layers = has_parts(settings, "manifests") ? layers_in_list(settings, manifest.blobs)
                                                     : layers_at(settings, "");
  const auto parts = std::ranges::count(manifest.layers, "model", &OllamaLayer::kind);
  if (parts == 0) {
    fail("{} lists no GGUF file: it is damaged, or is one of Ollama's cloud or MLX models",
         file.string());
  }
  if (parts > 1) fail("{} lists a GGUF in {} parts, which is not read", file.string(), parts);
  return manifest;
}

fs::path OllamaManifest::blob(std::string_view kind) const {
  const auto layer = std::ranges::find(layers, kind, &OllamaLayer::kind);
  if (layer == layers.end()) return {};
  fs::path path = blobs / layer->file_name();
  std::error_code error;
  const uint64_t size = fs::file_size(path, error);
  if (error) fail("cannot read the {} layer {}: {}", kind, path.string(), error.message());
  if (size != layer->size) {
    fail("the {} layer {} has {} bytes, but should have {}; pull the model again", kind,
         path.string(), size, layer->size);
  }
  return path;
}

bool OllamaLayer::is_in(const fs::path& blobs) const {
  std::error_code absent;
  return fs::file_size(blobs / file_name(), absent) == size;
}

bool OllamaManifest::is_complete() const {
  return std::ranges::all_of(layers, [&](const OllamaLayer& layer) { return layer.is_in(blobs); });
}

std::string OllamaManifest::text_of(std::string_view kind) const {
  const fs::path path = blob(kind);
  if (path.empty() || fs::is_empty(path)) return "";
  if (fs::file_size(path) > kLongestTextLayer) {
    fail("the {} layer {} has more than {} bytes", kind, path.string(), kLongestTextLayer);
  }
  if (!matches_etag(path, path.filename().string().substr(7))) {
    fail("the {} layer {} is damaged: its SHA-256 is not its name", kind, path.string());
  }
  return std::string(Mapping::of_file(path).text());
}

std::vector<StoredManifest> stored_manifests(const fs::path& store) {
  std::vector<StoredManifest> found;
  if (store.empty()) return found;
  // Newer releases write the first, and may leave a placeholder of the same name in the second.
  for (const char* folder : {"manifests-v2", "manifests"})
    add_manifests(store / folder, "", 0, found);
  std::set<std::string> seen;
  std::erase_if(found, [&](const StoredManifest& manifest) {
    return !seen.insert(lower_case(manifest.name.shortest())).second;
  });
  return found;
}

fs::path store_of(const fs::path& manifest) {
  fs::path store = manifest;
  for (int level = 0; level < 5; ++level) store = store.parent_path();
  return store;
}

// Hidden, so that it is no organization's name.
fs::path own_store(const HubOptions& options) {
  return options.cache.empty() ? "" : options.cache / ".ollama";
}

std::vector<fs::path> unshared_blobs(const fs::path& manifest) {
  const fs::path store = store_of(manifest);
  std::set<std::string> names = blob_names(manifest);
  for (const StoredManifest& other : stored_manifests(store)) {
    if (other.file == manifest) continue;
    for (const std::string& name : blob_names(other.file)) names.erase(name);
  }
  std::vector<fs::path> blobs = entries_of(store / "blobs");
  std::erase_if(blobs, [&](const fs::path& blob) {
    const std::string name = blob.filename();
    return !names.contains(name.substr(0, name.find(kPartialSuffix)));
  });
  return blobs;
}

}  // namespace tensai
