// What is on disk already. Nothing here writes or uses the network.
#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>

#include "host/models/embedding/modules.hpp"
#include "host/models/hub/hub.hpp"
#include "host/models/hub/names.hpp"

namespace tensai {

inline constexpr char kConfigFile[] = "config.json";
inline constexpr char kTokenizerFile[] = "tokenizer.json";
inline constexpr char kTokenizerConfigFile[] = "tokenizer_config.json";
inline constexpr char kWeightsFile[] = "model.safetensors";
inline constexpr char kIndexFile[] = "model.safetensors.index.json";
// That bear on a model's results, and that a repository may lack.
inline constexpr const char* kOptionalFiles[] = {
    kTokenizerConfigFile,
    "special_tokens_map.json",
    "generation_config.json",
    "chat_template.jinja",
    "chat_template.json",
    "additional_chat_templates/tool_use.jinja",
    "preprocessor_config.json",
    "processor_config.json",
    kModulesFile,
    "1_Pooling/config.json",
    "sentence_bert_config.json",
    "config_sentence_transformers.json",
    kIndexFile,
};
// Names the optional files that the repository was found to lack.
inline constexpr char kAbsentFile[] = ".tensai-absent";
// Holds org/repo, as the Go tensai writes it.
inline constexpr char kOriginFile[] = ".tensai-origin";
// Holds the commit. Beside config.json it also says that no small file is still to come.
inline constexpr char kRevisionFile[] = ".tensai-revision";
// Follows the name of a file that is still being downloaded.
inline constexpr char kPartialSuffix[] = ".tmp";
// Follows the name of that file, and holds the ETag of its bytes.
inline constexpr char kEtagSuffix[] = ".etag";
// Locked during a download into its folder.
inline constexpr char kLockFile[] = ".tensai-lock";

// The optional files, then those of the modules that the folder lists.
std::vector<std::string> optional_files(const std::filesystem::path& folder);

// The shards that the folder's index lists; none if it has no index.
std::set<std::string> shard_names(const std::filesystem::path& folder);
bool has_weights(const std::filesystem::path& folder);

// The folder of the commit that `main` is at in Hugging Face's cache, which may have any part of
// the repository's files.
std::optional<std::filesystem::path> find_snapshot(const std::string& repo,
                                                   const HubOptions& options);

// Where that cache has an empty file for each one that it found the snapshot's commit to lack.
std::filesystem::path absence_records(const std::filesystem::path& snapshot);

// A whole copy of the model, in our cache or in the Go tensai's layouts.
std::optional<std::filesystem::path> find_in_own_cache(const HubName& name, ModelFiles files,
                                                       const std::filesystem::path& cache);
// That, or else one in Hugging Face's cache.
std::optional<std::filesystem::path> find_cached(const HubName& name, ModelFiles files,
                                                 const HubOptions& options);

}  // namespace tensai
