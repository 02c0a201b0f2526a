#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <string>

namespace tensai {

// The tensors that a safetensors index places in each shard. A shard's name has no folder in it.
std::map<std::string, std::set<std::string>> read_shard_index(const std::filesystem::path& path);

}  // namespace tensai
