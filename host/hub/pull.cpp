// Wherever a download stops, its folder must not look whole with a file missing or with files of
// two revisions. So outdated files go before new ones come, and config.json, without which a folder
// is no model, stays away until the other small files are right and no outdated weights are left.
#include "host/hub/pull.hpp"

#include <sys/file.h>

#include <cmath>
#include <vector>

#include "host/hub/cache.hpp"
#include "host/hub/digest.hpp"
#include "host/hub/files.hpp"
#include "host/hub/repository.hpp"
#include "host/support/fail.hpp"

namespace tensai {
namespace {

namespace fs = std::filesystem;

constexpr const char* kOptionalFiles[] = {
    kTokenizerConfigFile,     "special_tokens_map.json",
    "generation_config.json", "chat_template.jinja",
    "chat_template.json",     "modules.json",
    "1_Pooling/config.json",  kIndexFile,
};

File lock_folder(const fs::path& folder, const HubOptions& options) {
  const fs::path path = folder / kLockFile;
  File lock = open_to_write(path, "ae");
  if (try_to_lock(lock)) return lock;
  if (options.notice) {
    options.notice(fmt::format("waiting for another download into {}", folder.string()));
  }
  if (flock(fileno(lock.get()), LOCK_EX) != 0) fail_to_write(path);
  return lock;
}

RemoteFile require(Repository& repository, const std::string& name) {
  if (auto file = repository.find(name)) return *std::move(file);
  fail("the hub has no {} in {} (HTTP 404): check the name{}", name, repository.name(),
       name.ends_with(".json") ? ", or name a GGUF file as org/repo/file.gguf" : "");
}

bool is_current(const RemoteFile& file, const fs::path& folder) {
  return is_file(folder / file.name) && matches_etag(folder / file.name, file.etag);
}

// Removes outdated copies of `files`, and returns those that are now missing.
std::vector<RemoteFile> drop_outdated(std::vector<RemoteFile> files, const fs::path& folder) {
  std::erase_if(files, [&](const RemoteFile& file) { return is_current(file, folder); });
  for (const RemoteFile& file : files) remove_file(folder / file.name);
  return files;
}

// Everything but config.json and the weights.
void pull_small_files(Repository& repository, const fs::path& folder) {
  std::vector<RemoteFile> wanted{require(repository, kTokenizerFile)};
  for (const char* name : kOptionalFiles) {
    if (auto file = repository.find(name)) {
      wanted.push_back(*std::move(file));
    } else if (is_file(folder / name)) {
      remove_file(folder / kConfigFile);
      remove_file(folder / name);
    }
  }
  for (const RemoteFile& file : wanted) {
    if (is_current(file, folder)) continue;
    remove_file(folder / kConfigFile);
    repository.download(file, folder);
  }
}

std::vector<RemoteFile> find_weights(Repository& repository, const fs::path& folder) {
  if (auto single = repository.find(kWeightsFile)) return {*std::move(single)};
  std::vector<RemoteFile> shards;
  for (const std::string& name : shard_names(folder)) shards.push_back(require(repository, name));
  if (shards.empty()) {
    fail(
        "{} has neither {} nor shards listed in {}; other formats, such as pytorch_model.bin, are "
        "not read",
        repository.name(), kWeightsFile, kIndexFile);
  }
  remove_file(folder / kWeightsFile);  // an earlier revision's would hide the shards
  return shards;
}

// Returns the weights that are still to come.
std::vector<RemoteFile> prepare_folder(Repository& repository, const RemoteFile& config,
                                       ModelFiles files, const fs::path& folder) {
  if (!is_current(config, folder)) remove_file(folder / kConfigFile);
  pull_small_files(repository, folder);
  std::vector<RemoteFile> weights;
  if (files == ModelFiles::all || has_weights(folder)) {
    weights = drop_outdated(find_weights(repository, folder), folder);
  }
  write_line(folder / kOriginFile, repository.name());
  write_line(folder / kRevisionFile, repository.revision());
  if (!is_file(folder / kConfigFile)) repository.download(config, folder);
  if (files == ModelFiles::without_weights) weights.clear();
  return weights;
}

// A download that cannot fit would leave the disk full.
void check_room(const std::vector<RemoteFile>& files, const fs::path& folder) {
  std::error_code unknown;
  const fs::space_info disk = fs::space(folder, unknown);
  if (unknown || disk.capacity == 0) return;
  double needed = 0;
  for (const RemoteFile& file : files) {
    const uint64_t kept = fs::file_size(folder / (file.name + kPartialSuffix), unknown);
    needed +=
        static_cast<double>(file.size.value_or(0)) - (unknown ? 0 : static_cast<double>(kept));
  }
  if (needed <= static_cast<double>(disk.available)) return;
  fail("the download needs {:.0f} MiB and {} has {} MiB free: make room, or set XDG_CACHE_HOME",
       std::ceil(needed / (1 << 20)), folder.string(), disk.available >> 20);
}

}  // namespace

fs::path pull(const HubName& name, ModelFiles files, const HubOptions& options) {
  if (options.cache.empty()) fail("there is no folder to keep models in; set XDG_CACHE_HOME");
  Repository repository(name.repo, options);
  const bool is_gguf = !name.gguf_parts.empty();
  // Asking first keeps a misspelled name from leaving a folder behind.
  std::vector<RemoteFile> required;
  for (const std::string& file :
       is_gguf ? name.gguf_parts : std::vector<std::string>{kConfigFile}) {
    required.push_back(require(repository, file));
  }

  const fs::path folder = options.cache / name.repo;
  const File lock = lock_folder(folder, options);
  if (auto path = find_cached(name, files, options)) return *std::move(path);
  const std::vector<RemoteFile> weights =
      is_gguf ? drop_outdated(required, folder)
              : prepare_folder(repository, required[0], files, folder);
  check_room(weights, folder);
  for (const RemoteFile& file : weights) repository.download(file, folder);
  return is_gguf ? folder / name.gguf_parts.front() : folder;
}

}  // namespace tensai
