#include "host/models/hub/completion.hpp"

#include "host/core/support/fail.hpp"
#include "host/models/hub/cache.hpp"
#include "host/models/hub/files.hpp"
#include "host/models/hub/pull.hpp"
#include "host/models/hub/repository.hpp"

namespace tensai {
namespace {

namespace fs = std::filesystem;

struct CachedCopy {
  fs::path folder;
  bool is_snapshot;  // in Hugging Face's cache, which is never written
  std::string commit;
  fs::path absent_list;  // as kAbsentFile
};

std::optional<CachedCopy> describe_copy(const HubName& name, const fs::path& folder,
                                        const HubOptions& options) {
  if (folder == find_snapshot(name.repo, options)) {
    const std::string commit = folder.filename();
    return CachedCopy{folder, true, commit, options.cache / ".snapshots" / name.repo / commit};
  }
  // The files that release 0.1.0 left out belong to embedding models, and seldom to others.
  if (!is_file(folder / kRevisionFile) || !is_file(folder / kModulesFile)) return std::nullopt;
  return CachedCopy{folder, false, read_line(folder / kRevisionFile), folder / kAbsentFile};
}

// Those that are neither there nor known to be absent from the repository.
std::vector<std::string> unsettled_files(const CachedCopy& copy) {
  const std::string absent = read_line(copy.absent_list) + ' ';
  std::vector<std::string> names;
  for (const std::string& name : optional_files(copy.folder)) {
    const bool is_absent = absent.contains(name + ' ') ||
                           (copy.is_snapshot && is_file(absence_records(copy.folder) / name));
    if (name != kIndexFile && !is_absent && !is_file(copy.folder / name)) names.push_back(name);
  }
  return names;
}

fs::path complete(const HubName& name, ModelFiles files, const CachedCopy& copy,
                  const HubOptions& options) {
  // The model may well run as it is, so a start does not wait long for the hub.
  HubOptions impatient = options;
  impatient.attempts = 1;
  impatient.stall_timeout = std::min(options.stall_timeout, std::chrono::seconds(5));
  Repository repository(name.repo, impatient);
  repository.prefer_commit(copy.commit);
  if (!repository.find(kConfigFile)) fail("the hub has no {} in it", kConfigFile);
  std::vector<RemoteFile> lacking;
  for (const std::string& file : unsettled_files(copy)) {
    if (auto found = repository.find(file)) lacking.push_back(*std::move(found));
  }
  if (copy.is_snapshot && !lacking.empty()) return pull(name, files, options);
  if (!lacking.empty()) {
    const File lock = lock_for_download(copy.folder, options);
    for (const RemoteFile& file : lacking) repository.download(file, copy.folder);
  }
  list_absent_files(copy.folder, copy.absent_list);
  return copy.folder;
}

}  // namespace

fs::path complete_copy(const HubName& name, ModelFiles files, const fs::path& copy,
                       const HubOptions& options) {
  if (options.offline || options.cache.empty() || !name.gguf_parts.empty()) return copy;
  const std::optional<CachedCopy> described = describe_copy(name, copy, options);
  if (!described || unsettled_files(*described).empty()) return copy;
  try {
    return complete(name, files, *described, options);
  } catch (const Error& error) {
    if (options.notice) {
      options.notice(fmt::format(
          "using {} as it is cached, without any small files that it may lack ({}); with "
          "HF_HUB_OFFLINE=1 the hub is not asked",
          name.repo, error.what()));
    }
    return copy;
  }
}

}  // namespace tensai
