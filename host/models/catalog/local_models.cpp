#include "host/models/catalog/local_models.hpp"

#include "host/core/checkpoint/settings.hpp"
#include "host/core/support/fail.hpp"
#include "host/models/catalog/supported_model.hpp"
#include "host/models/hub/cache.hpp"
#include "host/models/hub/digest.hpp"
#include "host/models/hub/matching.hpp"
#include "host/models/hub/ollama_store.hpp"
#include "host/models/hub/resolve.hpp"

namespace tensai {
namespace {

namespace fs = std::filesystem;

void add_layers(const fs::path& file, LocalModel& model) {
  const OllamaManifest manifest = OllamaManifest::read(file, store_of(file));
  model.path = manifest.blob("model");
  model.projector = manifest.blob("projector");
  model.adapter = manifest.blob("adapter");
  model.system = manifest.text_of("system");
  model.parameters = manifest.text_of("params");
  if (!model.parameters.empty()) SettingsFile::read_json(manifest.blob("params"));
  for (const OllamaLayer& layer : manifest.layers) model.bytes += layer.size;
}

}  // namespace

size_t bytes_on_disk(const std::vector<fs::path>& paths) {
  size_t bytes = 0;
  std::error_code unreadable;
  const auto add = [&](const fs::path& path) {
    const size_t size = fs::file_size(path, unreadable);
    if (!unreadable) bytes += size;
  };
  for (const fs::path& path : paths) {
    add(path);
    for (const auto& entry : fs::recursive_directory_iterator(
             path, fs::directory_options::skip_permission_denied, unreadable)) {
      add(entry.path());
    }
  }
  return bytes;
}

LocalModel local_model(const CachedItem& item) {
  const bool is_folder = item.form == CachedItem::Form::folder;
  std::error_code unknown;
  const auto written =
      fs::last_write_time(is_folder ? item.path / kConfigFile : item.path, unknown);
  LocalModel model{.name = item.name,
                   .path = item.path,
                   .modified = unknown ? 0
                                       : std::chrono::system_clock::to_time_t(
                                             std::chrono::file_clock::to_sys(written)),
                   .borrowed = !item.keeper.empty()};
  Digest digest("SHA256");
  if (item.form == CachedItem::Form::manifest) {
    add_layers(item.path, model);
    digest.add_file(item.path);
  } else {
    model.projector = projector_of(item);
    model.bytes = bytes_on_disk(item.parts) + bytes_on_disk({model.projector});
    digest.add(fmt::format("{} {} {}", item.path.filename().string(), model.bytes, model.modified));
  }
  model.digest = digest.finish();
  return model;
}

std::vector<LocalModel> local_models(const HubOptions& options) {
  std::vector<LocalModel> models;
  for (const CachedItem& item : whole_items(options)) {
    if (std::ranges::contains(models, item.name, &LocalModel::name)) continue;
    try {
      models.push_back(local_model(item));
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): told if it is asked for
    }
  }
  return models;
}

std::optional<LocalModel> find_local_model(std::string_view name, const HubOptions& options) {
  const auto item = match_item(name, whole_items(options), Leniency::abbreviation);
  if (!item) return std::nullopt;
  try {
    return local_model(*item);
  } catch (const std::exception& error) {
    // A client may learn which file it is, but not where the store lies.
    std::string message = error.what();
    const std::string store = store_of(item->path) / "";
    if (const size_t at = message.find(store); at != std::string::npos)
      message.erase(at, store.size());
    fail("{} cannot be used: {}", item->name, message);
  }
}

LocalModel locate_model(std::string_view reference,
                        std::span<const fs::path> first_plugin_folders) {
  return local_model(
      resolve_item(reference, ModelFiles::all, screening_options(first_plugin_folders)));
}

std::optional<LocalModel> locate_for_defaults(std::string_view reference,
                                              std::span<const fs::path> first_plugin_folders) {
  if (const auto item = find_item(reference, HubOptions::from_environment()))
    return local_model(*item);
  if (!names_registry_model(reference)) return std::nullopt;
  return locate_model(reference, first_plugin_folders);
}

LocalModel pull_model(std::string_view name, const HubOptions& options) {
  return local_model(pull_item(name, options));
}

}  // namespace tensai
