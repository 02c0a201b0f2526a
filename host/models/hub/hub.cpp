#include "host/models/hub/hub.hpp"

#include <algorithm>
#include <cctype>

#include "host/core/support/fail.hpp"
#include "host/models/hub/cache.hpp"
#include "host/models/hub/completion.hpp"
#include "host/models/hub/files.hpp"
#include "host/models/hub/names.hpp"
#include "host/models/hub/pull.hpp"

namespace tensai {

namespace fs = std::filesystem;

namespace {

std::optional<fs::path> find_by_short_name(std::string_view name, const HubOptions& options) {
  if (!is_confined(name) || options.cache.empty()) return std::nullopt;
  fs::path path = options.cache / name;
  if (is_file(path) || is_file(path / kConfigFile)) return path;
  path += ".gguf";
  return is_file(path) ? std::optional(path) : std::nullopt;
}

// Such as `gpt2` or `whisper-tiny`, and unlike the halves of `and/or`, `1/2` or `10:30`.
bool is_versioned_name(std::string_view name) {
  const auto has = [&](int (*test)(int)) {
    return std::ranges::any_of(name, [&](uint8_t byte) { return test(byte) != 0; });
  };
  return has(std::isalpha) && (has(std::isdigit) || name.contains('-'));
}

}  // namespace

bool looks_like_model(std::string_view word, const HubOptions& options) {
  std::error_code absent;
  if (fs::exists(word, absent)) {
    const fs::path folder = word;
    return word.ends_with(".gguf") || (is_file(folder / kConfigFile) && has_weights(folder));
  }
  if (word.find_first_of(" \t\n") != std::string_view::npos) return false;
  if (word.ends_with(".gguf") || find_by_short_name(word, options)) return true;
  if (const size_t colon = word.rfind(':'); colon != std::string_view::npos) {
    const std::string_view tag = word.substr(colon + 1);
    return tag == "latest" || (is_versioned_name(tag) && !tag.contains('/'));
  }
  return parse_hub_name(word) && is_versioned_name(word.substr(word.find('/')));
}

fs::path resolve_model(std::string_view reference, ModelFiles files, const HubOptions& options) {
  std::error_code error;
  if (fs::exists(reference, error)) return reference;
  if (error) fail("cannot read {}: {}", reference, error.message());

  if (const auto name = parse_hub_name(reference)) {
    if (auto path = find_cached(*name, files, options)) {
      return complete_copy(*name, files, *path, options);
    }
    if (options.offline) {
      fail("{} is not in the cache, and HF_HUB_OFFLINE forbids downloading it", reference);
    }
    return pull(*name, files, options);
  }
  if (auto path = find_by_short_name(reference, options)) return *std::move(path);
  fail(
      "there is no model \"{}\": it is no file or folder, no name in {}, and not of the form "
      "org/repo or org/repo/file.gguf, which would be downloaded",
      reference, options.cache.empty() ? "a cache" : options.cache.string());
}

}  // namespace tensai
