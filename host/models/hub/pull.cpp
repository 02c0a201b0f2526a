// Wherever a download stops, its folder must not look whole with a file missing or with files of
// two revisions. So outdated files go before new ones come, and config.json, without which a folder
// is no model, stays away until the other small files are right and no outdated weights are left.
#include "host/models/hub/pull.hpp"

#include <fmt/format.h>
#include <sys/file.h>

#include <cmath>
#include <vector>

#include "host/core/support/fail.hpp"
#include "host/models/hub/cache.hpp"
#include "host/models/hub/digest.hpp"
#include "host/models/hub/files.hpp"
#include "host/models/hub/gguf_names.hpp"
#include "host/models/hub/matching.hpp"
#include "host/models/hub/partial_file.hpp"
#include "host/models/hub/repository.hpp"

namespace tensai {
namespace {

namespace fs = std::filesystem;

RemoteFile require(Repository& repository, const std::string& name) {
  if (auto file = repository.find(name)) return *std::move(file);
  fail("the hub has no {} in {} (HTTP 404): check the name{}", name, repository.name(),
       name.ends_with(".json") ? ", or name a GGUF as org/repo:Q4_K_M or org/repo/file.gguf" : "");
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

// Brings the `wanted` files up to date, and those of the `optional` ones that the repository has.
void update_files(Repository& repository, std::vector<RemoteFile> wanted,
                  std::span<const std::string> optional, const fs::path& folder) {
  for (const std::string& name : optional) {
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

// Everything but config.json and the weights.
void pull_small_files(Repository& repository, const fs::path& folder) {
  const std::vector<std::string> usual(std::from_range, kOptionalFiles);
  update_files(repository, {require(repository, kTokenizerFile)}, usual, folder);
  // Only now is the list of modules there.
  const std::vector<std::string> all = optional_files(folder);
  update_files(repository, {}, std::span(all).subspan(usual.size()), folder);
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
  list_absent_files(folder, folder / kAbsentFile);
  if (!is_file(folder / kConfigFile)) repository.download(config, folder);
  if (files == ModelFiles::without_weights) weights.clear();
  return weights;
}

// False if the snapshot has no such file.
bool link_to_snapshot(const RemoteFile& file, const fs::path& snapshot, const fs::path& folder) {
  std::error_code error;
  const fs::path blob = fs::canonical(snapshot / file.name, error);
  // That cache names a file by its ETag.
  if (error || (blob.filename() != file.etag && !is_current(file, snapshot))) return false;
  fs::create_directories((folder / file.name).parent_path(), error);
  fs::create_symlink(blob, folder / file.name, error);
  return !error;
}

// The parts of the one GGUF that a name without a file means.
std::vector<std::string> choose_parts(const HubName& name, const std::vector<std::string>& ggufs) {
  const std::vector<std::string> chosen = choose_ggufs(ggufs, name.quantization);
  if (chosen.size() == 1) return split_parts(chosen.front());
  std::vector<std::string> names;
  for (const std::string& file : chosen.empty() ? ggufs : chosen) {
    if (is_model_gguf(file)) names.push_back(text(name.repo, "/", file));
  }
  if (names.empty()) {
    fail("the hub has no {}GGUF model in {}: check the name",
         name.quantization.empty() ? "config.json and no " : "", name.repo);
  }
  if (chosen.empty()) {
    fail("{} has no {} file; name one of {}", name.repo, name.quantization, fmt::join(names, ", "));
  }
  fail_as_ambiguous(name.repo, names);
}

// A mirror need not list files, and a named file is of use without its projector.
std::vector<std::string> ggufs_if_listed(const HubName& name, HubOptions options) {
  options.attempts = 1;
  try {
    return Repository(name.repo, options).list_ggufs();
  } catch (const Error&) {
    return {};
  }
}

}  // namespace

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

void screen_headers(Downloader& source, const std::vector<RemoteFile>& weights,
                    const fs::path& folder, const fs::path& model, const HubOptions& options) {
  ArrivingFiles arriving;
  for (const RemoteFile& file : weights) {
    std::string header = source.download_header(
        file, folder, model == folder ? safetensors_header_size : gguf_header_size);
    if (header.empty()) return;
    arriving[folder / file.name] = {std::move(header), *file.size};
  }
  try {
    options.screen(model, arriving);
  } catch (const Error&) {
    for (const RemoteFile& file : weights) PartialFile::remove(folder / file.name);
    throw;
  }
}

File lock_for_download(const fs::path& folder, const HubOptions& options) {
  std::error_code reported_below;
  // What a token opens may be private.
  if (fs::create_directories(folder, reported_below) && !options.token.empty()) {
    fs::permissions(folder, fs::perms::owner_all, reported_below);
  }
  const fs::path path = folder / kLockFile;
  File lock = open_to_write(path, "ae");
  if (try_to_lock(lock)) return lock;
  if (options.notice) {
    options.notice(fmt::format("waiting for another download into {}", folder.string()));
  }
  if (flock(fileno(lock.get()), LOCK_EX) != 0) fail_to_write(path);
  return lock;
}

void list_absent_files(const fs::path& folder, const fs::path& list) {
  std::string names;
  for (const std::string& name : optional_files(folder)) {
    if (!is_file(folder / name)) names += text(name, ' ');
  }
  write_line(list, names);
}

fs::path pull(HubName name, ModelFiles files, const HubOptions& options) {
  if (options.cache.empty()) fail("there is no folder to keep models in; set XDG_CACHE_HOME");
  Repository repository(name.repo, options);
  const std::optional<fs::path> snapshot = find_snapshot(name.repo, options);
  // Asking first keeps a misspelled name from leaving a folder behind.
  std::optional<RemoteFile> config;
  if (name.gguf_parts.empty() && name.quantization.empty()) {
    if (snapshot && has_weights(*snapshot)) repository.prefer_commit(snapshot->filename());
    config = repository.find(kConfigFile);
  }
  // Many repositories of GGUF files have a config.json, but none needs a tokenizer.json.
  const bool is_safetensors = config && repository.find(kTokenizerFile);
  std::vector<std::string> ggufs;
  if (!is_safetensors) {
    ggufs = name.quantization.empty() ? ggufs_if_listed(name, options) : repository.list_ggufs();
  }
  if (name.gguf_parts.empty() && (!ggufs.empty() || !name.quantization.empty())) {
    name.gguf_parts = choose_parts(name, ggufs);
  }
  const bool is_gguf = !name.gguf_parts.empty();
  if (!is_gguf && !config) config = require(repository, kConfigFile);
  std::vector<RemoteFile> weights;
  weights.reserve(name.gguf_parts.size());
  for (const std::string& part : name.gguf_parts) weights.push_back(require(repository, part));
  std::vector<RemoteFile> companions;
  if (const auto projector = is_gguf ? choose_projector(ggufs, name.gguf_parts[0]) : std::nullopt) {
    companions.push_back(require(repository, *projector));
  }

  const fs::path folder = options.cache / name.repo;
  fs::path model = is_gguf ? folder / name.gguf_parts.front() : folder;
  const File lock = lock_for_download(folder, options);
  if (auto path = find_in_own_cache(name, files, options.cache)) return *std::move(path);
  weights =
      is_gguf ? drop_outdated(weights, folder) : prepare_folder(repository, *config, files, folder);
  if (snapshot) {
    std::erase_if(
        weights, [&](const RemoteFile& file) { return link_to_snapshot(file, *snapshot, folder); });
  }
  // The projector comes first, since a model whose weights are there counts as whole.
  std::vector<RemoteFile> missing = drop_outdated(companions, folder);
  missing.append_range(weights);
  if (options.screen && !is_gguf && !weights.empty()) options.screen(folder, {});
  check_room(missing, folder);
  if (options.screen && !weights.empty())
    screen_headers(repository, weights, folder, model, options);
  for (const RemoteFile& file : missing) repository.download(file, folder);
  return model;
}

}  // namespace tensai
