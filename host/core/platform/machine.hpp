#pragma once

#include <cstddef>
#include <filesystem>

namespace tensai {

// These read their limits from /proc and /sys below `root`, which only tests change.

// Physical cores within this thread's affinity mask and its cgroups' CPU quotas. At least 1.
size_t usable_cores(const std::filesystem::path& root = "/");

// Bytes this process can still take without swapping or passing a cgroup's limit or the next one.
// Page cache counts as free.
size_t free_memory(const std::filesystem::path& root = "/");

// Bytes it can still map, even if it never touches them. SIZE_MAX unless `ulimit -v`, `ulimit -d`
// or strict overcommit sets a limit.
size_t free_address_space(const std::filesystem::path& root = "/");

}  // namespace tensai
