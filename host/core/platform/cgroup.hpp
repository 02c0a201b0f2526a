#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

namespace tensai {

// The folders of every cgroup, of version 1 or 2, whose `controller` may limit this process: its
// own and their ancestors, as far up as they are mounted.
std::vector<std::filesystem::path> cgroup_folders(const std::filesystem::path& root,
                                                  std::string_view controller);

}  // namespace tensai
