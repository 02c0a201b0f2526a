// What is on disk already. Nothing here writes or uses the network.
#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>

#include "host/hub/hub.hpp"
#include "host/hub/names.hpp"

namespace tensai {

inline constexpr char kConfigFile[] = "config.json";
inline constexpr char kTokenizerFile[] = "tokenizer.json";
inline constexpr char kTokenizerConfigFile[] = "tokenizer_config.json";
inline constexpr char kWeightsFile[] = "model.safetensors";
inline constexpr char kIndexFile[] = "model.safetensors.index.json";
// Holds org/repo, as the Go tensai writes it.
inline constexpr char kOriginFile[] = ".tensai-origin";
// Holds the commit. Beside config.json it also says that the repository has no other small files.
inline constexpr char kRevisionFile[] = ".tensai-revision";
// Follows the name of a file that is still being downloaded.
inline constexpr char kPartialSuffix[] = ".tmp";
// Follows the name of that file, and holds the ETag of its bytes.
inline constexpr char kEtagSuffix[] = ".etag";
// Locked during a download into its folder.
inline constexpr char kLockFile[] = ".tensai-lock";

// The shards that the folder's index lists; none if it has no index.
std::set<std::string> shard_names(const std::filesystem::path& folder);
bool has_weights(const std::filesystem::path& folder);

// A whole copy of the model, in our cache, in the Go tensai's layouts or in Hugging Face's cache.
std::optional<std::filesystem::path> find_cached(const HubName& name, ModelFiles files,
                                                 const HubOptions& options);

}  // namespace tensai
