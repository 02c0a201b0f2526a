#include "host/core/platform/machine.hpp"

#include <cpuinfo.h>
#include <sched.h>

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <optional>
#include <set>
#include <sstream>
#include <string>
#include <vector>

#include "host/core/platform/cgroup.hpp"
#include "host/core/support/fail.hpp"

namespace tensai {
namespace {

namespace fs = std::filesystem;

// The number after `key` on the line that starts with it. Empty for "max", "unlimited" and -1,
// which all spell no limit.
std::optional<size_t> read_number(const fs::path& path, std::string_view key = {}) {
  std::ifstream file(path);
  for (std::string line; getline(file, line);) {
    if (!line.starts_with(key)) continue;
    int64_t number = 0;
    if (std::istringstream(line.substr(key.size())) >> number && number >= 0) return number;
  }
  return std::nullopt;
}

size_t room_left(size_t limit, size_t used) { return limit - std::min(limit, used); }

size_t cores_in_affinity_mask() {
  std::vector<cpu_set_t> mask(8);  // Linux is built for at most 8192 processors
  const size_t mask_bytes = mask.size() * sizeof(cpu_set_t);
  if (sched_getaffinity(0, mask_bytes, mask.data()) != 0) return 1;
  if (!cpuinfo_initialize()) return CPU_COUNT_S(mask_bytes, mask.data());
  std::set<const cpuinfo_core*> cores;
  for (uint32_t index = 0; index < cpuinfo_get_processors_count(); ++index) {
    const cpuinfo_processor* processor = cpuinfo_get_processor(index);
    if (CPU_ISSET_S(processor->linux_id, mask_bytes, mask.data())) cores.insert(processor->core);
  }
  return cores.size();
}

// Rounded down: threads that wait for each other all stall when one of them is throttled.
std::optional<size_t> cores_in_quota(const fs::path& group) {
  size_t quota = 0;
  size_t period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    quota = read_number(group / "cpu.cfs_quota_us").value_or(0);
    period = read_number(group / "cpu.cfs_period_us").value_or(0);
  }
  if (quota == 0 || period == 0) return std::nullopt;
  return quota / period;
}

struct MemoryFiles {
  const char* limit;
  const char* usage;
  const char* active_cache;
  const char* inactive_cache;
};

// Past memory.high a process lives on, but too slowly to be of use.
constexpr MemoryFiles kMemoryFiles[] = {
    {"memory.max", "memory.current", "active_file", "inactive_file"},
    {"memory.high", "memory.current", "active_file", "inactive_file"},
    {"memory.limit_in_bytes", "memory.usage_in_bytes", "total_active_file", "total_inactive_file"},
};

std::optional<size_t> room_under_limit(const fs::path& group, const MemoryFiles& files) {
  const auto limit = read_number(group / files.limit);
  if (!limit) return std::nullopt;
  const size_t usage = read_number(group / files.usage).value_or(0);
  const size_t cache = read_number(group / "memory.stat", files.active_cache).value_or(0) +
                       read_number(group / "memory.stat", files.inactive_cache).value_or(0);
  return room_left(*limit, usage - std::min(usage, cache));
}

}  // namespace

size_t usable_cores(const fs::path& root) {
  size_t cores = cores_in_affinity_mask();
  for (const fs::path& group : cgroup_folders(root, "cpu")) {
    cores = std::min(cores, cores_in_quota(group).value_or(cores));
  }
  return std::max<size_t>(cores, 1);
}

size_t free_memory(const fs::path& root) {
  const fs::path meminfo = root / "proc/meminfo";
  const auto kibibytes = read_number(meminfo, "MemAvailable:");
  if (!kibibytes) fail("cannot read MemAvailable from {}; is /proc mounted?", meminfo.string());
  size_t bytes = std::min(*kibibytes * 1024, free_address_space(root));
  for (const fs::path& group : cgroup_folders(root, "memory")) {
    for (const MemoryFiles& files : kMemoryFiles) {
      bytes = std::min(bytes, room_under_limit(group, files).value_or(bytes));
    }
  }
  return bytes;
}

size_t free_address_space(const fs::path& root) {
  const auto read_size = [&](const char* file, std::string_view key) {
    return read_number(root / file, key).value_or(0) * 1024;
  };
  size_t bytes = SIZE_MAX;
  for (const auto& [name, usage] :
       {std::pair{"Max address space", "VmSize:"}, {"Max data size", "VmData:"}}) {
    if (const auto limit = read_number(root / "proc/self/limits", name)) {
      bytes = std::min(bytes, room_left(*limit, read_size("proc/self/status", usage)));
    }
  }
  constexpr size_t kStrict = 2;
  if (read_number(root / "proc/sys/vm/overcommit_memory") != kStrict) return bytes;
  return std::min(bytes, room_left(read_size("proc/meminfo", "CommitLimit:"),
                                   read_size("proc/meminfo", "Committed_AS:")));
}

}  // namespace tensai
