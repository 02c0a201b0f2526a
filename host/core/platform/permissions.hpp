#pragma once

#include <sys/types.h>

#include <filesystem>
#include <vector>

namespace tensai {

inline constexpr mode_t kOwnerOnly = 0600;

// The mode for a new file at `output` that lets nobody read it who can't read each of the `sources`
// and the file that it replaces. The umask still applies.
mode_t permissions_for(const std::filesystem::path& output,
                       std::vector<std::filesystem::path> sources);

}  // namespace tensai
