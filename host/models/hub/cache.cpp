#include "host/models/hub/cache.hpp"

#include <algorithm>

#include "host/core/checkpoint/shard_index.hpp"
#include "host/core/support/fail.hpp"
#include "host/models/hub/files.hpp"

namespace tensai {
namespace {

namespace fs = std::filesystem;

template <class Names>
bool has_all(const fs::path& folder, const Names& names) {
  return std::ranges::all_of(names, [&](const auto& name) { return is_file(folder / name); });
}

// Other programs leave no list of what a repository lacks, so their copies must have the one
// optional file that nearly every model has, unless `proof_of_absence` exists.
std::optional<fs::path> whole_copy(const fs::path& folder, const HubName& name, ModelFiles files,
                                   const fs::path& proof_of_absence) {
  if (!name.gguf_parts.empty()) {
    if (has_all(folder, name.gguf_parts)) return folder / name.gguf_parts.front();
  } else if (is_file(folder / kConfigFile) && is_file(folder / kTokenizerFile) &&
             (is_file(folder / kTokenizerConfigFile) || is_file(proof_of_absence)) &&
             (files == ModelFiles::without_weights || has_weights(folder))) {
    return folder;
  }
  return std::nullopt;
}

}  // namespace

std::optional<fs::path> find_in_own_cache(const HubName& name, ModelFiles files,
                                          const fs::path& cache) {
  const fs::path folder = cache / name.repo;
  if (auto path = whole_copy(folder, name, files, folder / kRevisionFile)) return path;

  // The Go tensai keeps GGUF files, and once kept folders, in the root with their origin noted.
  if (name.gguf_parts.empty()) {
    const fs::path old_folder = cache / folder.filename();
    if (read_line(old_folder / kOriginFile) == name.repo) {
      return whole_copy(old_folder, name, files, {});
    }
  } else if (const auto& file = name.gguf_parts.front();
             read_line(cache / (file + kOriginFile)) == name.repo) {
    return whole_copy(cache, name, files, {});
  }
  return std::nullopt;
}

std::optional<fs::path> find_snapshot(const std::string& repo, const HubOptions& options) {
  if (options.hugging_face_cache.empty()) return std::nullopt;
  const fs::path folder = options.hugging_face_cache /
                          ("models--" + std::string(repo).replace(repo.find('/'), 1, "--"));
  const std::string commit = read_line(folder / "refs/main");
  if (!is_confined(commit)) return std::nullopt;
  return folder / "snapshots" / commit;
}

fs::path absence_records(const fs::path& snapshot) {
  return snapshot.parent_path().parent_path() / ".no_exist" / snapshot.filename();
}

std::vector<std::string> optional_files(const fs::path& folder) {
  std::vector<std::string> names(std::from_range, kOptionalFiles);
  try {
    names.append_range(module_files(folder));
    return names;
  } catch (const Error&) {
    return names;  // a damaged list is reported when the model is loaded
  }
}

std::set<std::string> shard_names(const fs::path& folder) {
  const fs::path index = folder / kIndexFile;
  if (!is_file(index)) return {};
  std::set<std::string> shards;
  for (const auto& [shard, tensors] : read_shard_index(index)) {
    if (!is_confined(shard) || !shard.ends_with(".safetensors")) {
      fail("{}: tensor {} should be placed in a .safetensors file, but is placed in {}",
           index.string(), *tensors.begin(), shard);
    }
    shards.insert(shard);
  }
  return shards;
}

bool has_weights(const fs::path& folder) {
  if (is_file(folder / kWeightsFile)) return true;
  try {
    const auto shards = shard_names(folder);
    return !shards.empty() && has_all(folder, shards);
  } catch (const Error&) {
    return false;  // a download replaces a damaged index, or reports one that came so
  }
}

std::optional<fs::path> find_cached(const HubName& name, ModelFiles files,
                                    const HubOptions& options) {
  if (!options.cache.empty()) {
    if (auto path = find_in_own_cache(name, files, options.cache)) return path;
  }
  const auto snapshot = find_snapshot(name.repo, options);
  if (!snapshot) return std::nullopt;
  return whole_copy(*snapshot, name, files, absence_records(*snapshot) / kTokenizerConfigFile);
}

}  // namespace tensai
