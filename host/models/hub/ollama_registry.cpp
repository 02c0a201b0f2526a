#include "host/models/hub/ollama_registry.hpp"

#include "host/core/support/fail.hpp"
#include "host/models/hub/downloader.hpp"
#include "host/models/hub/ollama_store.hpp"
#include "host/models/hub/pull.hpp"

namespace tensai {
namespace {

namespace fs = std::filesystem;

// The options for a name's own server, which must never see the hub's token.
HubOptions for_registry(const OllamaName& name, HubOptions options) {
  const std::string machine = name.host.substr(0, name.host.find(':'));
  const char* usual = machine == "localhost" || machine == "127.0.0.1" ? "http" : "https";
  options.token.clear();
  options.endpoint = name.host == kOllamaHost
                         ? options.registry
                         : text(name.scheme.empty() ? usual : name.scheme, "://", name.host);
  if (!options.endpoint.starts_with("https://") && !options.endpoint.starts_with("http://")) {
    fail("TENSAI_REGISTRY should be a URL that starts with https:// or http://");
  }
  return options;
}

// One model on a server that speaks Docker's registry protocol.
class RegistryModel : public Downloader {
 public:
  RegistryModel(const OllamaName& name, const HubOptions& options)
      : Downloader(name.shortest(), for_registry(name, options),
                   {.accept = "application/vnd.docker.distribution.manifest.v2+json"}),
        folder_(fmt::format("v2/{}/{}/", name.owner, name.model)),
        tag_(name.tag) {}

  std::string manifest() {
    std::string manifest;
    retry("its manifest", [&] {
      auto [response, document] = client().read(folder_ + "manifests/" + tag_);
      if (response.status == 404) {
        fail("the registry has no model {} (HTTP 404): check the name and its tag", name());
      }
      if (response.status / 100 != 2) fail_with_status(response, "its manifest");
      manifest = std::move(document);
    });
    return manifest;
  }

 private:
  std::string path_of(const std::string& file) const override {
    return text(folder_, "blobs/sha256:", file.substr(file.find('-') + 1));
  }

  std::string explain_refusal(const Response& response) const override {
    return fmt::format(
        "{} is misspelled or private (HTTP {}); a private model runs once Ollama has pulled it",
        name(), response.status);
  }

  std::string folder_;
  std::string tag_;
};

OllamaManifest read_arrived(const fs::path& file, const OllamaName& name) {
  try {
    return OllamaManifest::read(file, file.parent_path());
  } catch (const Error& error) {
    fail("the registry's manifest of {} cannot be used: {}", name.shortest(), error.what());
  }
}

}  // namespace

fs::path pull_from_registry(const OllamaName& name, const HubOptions& options) {
  const fs::path store = own_store(options);
  if (store.empty()) fail("there is no folder to keep models in; set XDG_CACHE_HOME");
  RegistryModel source(name, options);
  const std::string document = source.manifest();

  const File lock = lock_for_download(store, options);
  const fs::path arrived = store / "last-manifest.json";
  write_bytes(arrived, document);
  const OllamaManifest manifest = read_arrived(arrived, name);
  std::vector<RemoteFile> missing;
  for (const OllamaLayer& layer : manifest.layers) {
    RemoteFile file{layer.file_name(), layer.digest, layer.size};
    if (layer.is_in(manifest.blobs)) continue;
    if (layer.kind == "model" && options.screen) {
      screen_headers(source, {file}, manifest.blobs, manifest.blobs / file.name, options);
    }
    if (!std::ranges::contains(missing, file.name, &RemoteFile::name)) {
      missing.push_back(std::move(file));
    }
  }
  fs::create_directories(manifest.blobs);
  check_room(missing, manifest.blobs);

  fs::path path = store / "manifests" / name.host / name.owner / name.model / name.tag;
  fs::create_directories(path.parent_path());
  fs::rename(arrived, path);
  // With the largest last, a model whose weights are there is whole.
  std::ranges::sort(missing, {}, &RemoteFile::size);
  for (const RemoteFile& file : missing) source.download(file, manifest.blobs);
  return path;
}

}  // namespace tensai
