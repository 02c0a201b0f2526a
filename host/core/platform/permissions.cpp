#include "host/core/platform/permissions.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

namespace tensai {
namespace {

namespace fs = std::filesystem;

constexpr mode_t kGroupMay = S_IRGRP | S_IWGRP;
constexpr mode_t kOthersMay = S_IROTH | S_IWOTH;

// What a file of `group` may allow, given who has a right to `path`: S_IROTH or S_IXOTH.
mode_t allowed_by(const fs::path& path, mode_t right, gid_t group) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return kOwnerOnly;
  const bool group_has = (status.st_mode & (right << 3)) != 0;
  if (group_has && (status.st_mode & right) != 0) return kOwnerOnly | kGroupMay | kOthersMay;
  return kOwnerOnly | (group_has && status.st_gid == group ? kGroupMay : 0);
}

gid_t group_of_new_files(const fs::path& folder) {
  struct stat status{};
  const bool inherits = stat(folder.c_str(), &status) == 0 && (status.st_mode & S_ISGID) != 0;
  return inherits ? status.st_gid : getegid();
}

}  // namespace

mode_t permissions_for(const fs::path& output, std::vector<fs::path> sources) {
  std::error_code absent;
  const fs::path home = fs::canonical(output.parent_path() / ".", absent);
  const gid_t group = group_of_new_files(home);
  if (fs::exists(output, absent)) sources.push_back(output);
  mode_t mode = kOwnerOnly | kGroupMay | kOthersMay;
  for (const fs::path& source : sources) {
    const fs::path file = fs::canonical(source, absent);
    mode &= allowed_by(file, S_IROTH, group);
    // The folders that the two have in common guard both alike.
    for (fs::path folder = file.parent_path();
         std::ranges::mismatch(folder, home).in1 != folder.end() && folder.has_relative_path();
         folder = folder.parent_path()) {
      mode &= allowed_by(folder, S_IXOTH, group);
    }
  }
  return mode;
}

}  // namespace tensai
