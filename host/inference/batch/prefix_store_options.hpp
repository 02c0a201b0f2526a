#pragma once

#include <filesystem>
#include <functional>
#include <string_view>

namespace tensai {

// Where the state of prompts' starts is kept between processes. Any number of models and processes
// may share the folder.
struct PrefixStoreOptions {
  std::filesystem::path folder;  // empty: nothing is read or written
  size_t most_bytes = size_t{8} << 30;
  bool keeps_conversations = false;  // whole prompts, and not only their preambles
  // Told what the store did, perhaps on another thread. May be empty.
  std::function<void(std::string_view)> detail;
};

// `.prefixes` in the user's cache of models, within TENSAI_PREFIX_GIB.
PrefixStoreOptions user_prefix_store();

}  // namespace tensai
