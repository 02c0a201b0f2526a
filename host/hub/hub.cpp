#include "host/hub/hub.hpp"

#include "host/hub/cache.hpp"
#include "host/hub/files.hpp"
#include "host/hub/names.hpp"
#include "host/hub/pull.hpp"
#include "host/support/fail.hpp"

namespace tensai {

namespace fs = std::filesystem;

fs::path resolve_model(std::string_view reference, ModelFiles files, const HubOptions& options) {
  std::error_code error;
  if (fs::exists(reference, error)) return reference;
  if (error) fail("cannot read {}: {}", reference, error.message());

  if (const auto name = parse_hub_name(reference)) {
    if (auto path = find_cached(*name, files, options)) return *std::move(path);
    return pull(*name, files, options);
  }
  if (is_confined(reference) && !options.cache.empty()) {
    fs::path path = options.cache / reference;
    if (is_file(path) || is_file(path / kConfigFile)) return path;
    path += ".gguf";
    if (is_file(path)) return path;
  }
  fail(
      "there is no model \"{}\": it is no file or folder, no name in {}, and not of the form "
      "org/repo or org/repo/file.gguf, which would be downloaded",
      reference, options.cache.empty() ? "a cache" : options.cache.string());
}

}  // namespace tensai
