#include "host/core/platform/cache_folder.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>
#include <vector>

#include "host/core/support/fail.hpp"

namespace tensai {

namespace fs = std::filesystem;

size_t bound_from_environment(const char* variable, size_t otherwise) {
  const char* value = std::getenv(variable);
  const std::string_view limit = value != nullptr ? value : "";
  if (limit.empty()) return otherwise;
  uint32_t gibibytes = 0;
  const auto [end, error] = std::from_chars(limit.begin(), limit.end(), gibibytes);
  if (error != std::errc() || end != limit.end())
    fail("{} should be a whole number, not '{}'", variable, limit);
  return size_t{gibibytes} << 30;
}

void create_private_folder(const fs::path& folder) {
  fs::create_directories(folder);
  std::error_code not_ours;
  fs::permissions(folder, fs::perms::owner_all, not_ours);
}

bool mark_as_used(const fs::path& file) {
  std::array<timespec, 2> times{{{}, {.tv_nsec = UTIME_OMIT}}};
  clock_gettime(CLOCK_REALTIME, times.data());
  return utimensat(AT_FDCWD, file.c_str(), times.data(), 0) == 0;
}

void make_room_among(std::span<const fs::path> entries, const fs::path& folder, size_t bytes,
                     size_t most_bytes) {
  struct Entry {
    std::pair<time_t, long> last_use;
    size_t bytes;
    const fs::path* path;
  };
  std::vector<Entry> present;
  size_t used = 0;
  for (const fs::path& path : entries) {
    struct stat status{};
    if (stat(path.c_str(), &status) != 0) continue;
    const auto size = static_cast<size_t>(status.st_size);
    present.push_back({{status.st_atim.tv_sec, status.st_atim.tv_nsec}, size, &path});
    used += size;
  }
  // A cache leaves at least as much of the disk free as it takes.
  const size_t limit = std::min<size_t>(most_bytes, (used + fs::space(folder).available) / 2);
  if (bytes > limit) fail("it needs {} MiB and may hold {} MiB", bytes >> 20, limit >> 20);
  std::ranges::sort(present, {}, &Entry::last_use);
  for (const Entry& entry : present) {
    if (used + bytes <= limit) break;
    used -= entry.bytes;
    fs::remove(*entry.path);
  }
}

}  // namespace tensai
