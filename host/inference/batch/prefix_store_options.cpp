#include "host/inference/batch/prefix_store_options.hpp"

#include "host/core/platform/cache_folder.hpp"
#include "host/models/hub/hub.hpp"

namespace tensai {

PrefixStoreOptions user_prefix_store() {
  PrefixStoreOptions options;
  options.most_bytes = bound_from_environment("TENSAI_PREFIX_GIB", options.most_bytes);
  const std::filesystem::path cache = HubOptions::from_environment().cache;
  if (!cache.empty() && options.most_bytes != 0) options.folder = cache / ".prefixes";
  return options;
}

}  // namespace tensai
