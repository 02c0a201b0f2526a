#include "host/models/hub/hub.hpp"

#include <algorithm>
#include <cctype>

#include "host/core/support/fail.hpp"
#include "host/models/hub/cache.hpp"
#include "host/models/hub/completion.hpp"
#include "host/models/hub/files.hpp"
#include "host/models/hub/gguf_names.hpp"
#include "host/models/hub/matching.hpp"
#include "host/models/hub/names.hpp"
#include "host/models/hub/ollama_registry.hpp"
#include "host/models/hub/ollama_store.hpp"
#include "host/models/hub/pull.hpp"
#include "host/models/hub/resolve.hpp"
#include "host/models/hub/suggestion.hpp"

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

// A folder with no safetensors file stands for the one GGUF in it.
std::optional<CachedItem> find_by_path(std::string_view reference) {
  std::error_code error;
  if (!fs::exists(reference, error)) {
    if (error) fail("cannot read {}: {}", reference, error.message());
    return std::nullopt;
  }
  std::vector<std::string> ggufs;
  for (const fs::path& entry : entries_of(reference)) {
    const std::string file = entry.filename();
    // Even a damaged one, whose fault must be told.
    if (file.contains(".safetensors")) return item_at(reference, std::string(reference));
    if (is_model_gguf(file) && is_confined(file)) ggufs.push_back(entry);
  }
  // With a config.json the folder is of use as it is, for its tokenizer.
  if (ggufs.size() > 1 && !is_file(fs::path(reference) / kConfigFile)) {
    fail_as_ambiguous(reference, ggufs);
  }
  return item_at(ggufs.size() == 1 ? ggufs.front() : reference, std::string(reference));
}

CachedItem hub_item(const HubName& name, const fs::path& path, const HubOptions& options) {
  CachedItem item = item_at(path, name.repo);
  if (!name.gguf_parts.empty()) item.name += '/' + name.gguf_parts.front();
  if (options.cache.empty() || !lies_in(path, options.cache)) item.keeper = kHuggingFaceCache;
  return item;
}

// A few looks, which spare the usual start a walk through all stores.
std::optional<CachedItem> find_hub_copy(const HubName& name, ModelFiles files,
                                        const HubOptions& options) {
  const auto path = name.quantization.empty() ? find_cached(name, files, options) : std::nullopt;
  return path ? std::optional(hub_item(name, *path, options)) : std::nullopt;
}

std::optional<CachedItem> find_stored(std::string_view reference,
                                      const std::optional<HubName>& name, Leniency leniency,
                                      const HubOptions& options) {
  if (const auto path = name ? std::nullopt : find_by_short_name(reference, options)) {
    return item_at(*path, path->lexically_relative(options.cache));
  }
  std::vector<CachedItem> items = whole_items(options);
  // `find_cached` has turned that folder down, so a download is to complete it.
  std::erase_if(items, [&](const CachedItem& item) {
    return name && item.name == name->repo && item.keeper.empty();
  });
  return match_item(reference, items, leniency);
}

void refuse_if_offline(std::string_view name, const HubOptions& options) {
  if (options.offline)
    fail("{} is not in the cache, and HF_HUB_OFFLINE forbids downloading it", name);
}

CachedItem resolve_on_hub(std::string_view reference, HubName name, ModelFiles files,
                          const HubOptions& options) {
  if (const auto copy = find_hub_copy(name, files, options)) {
    return hub_item(name, complete_copy(name, files, copy->path, options), options);
  }
  if (auto item = find_stored(reference, name, Leniency::usual_choice, options))
    return *std::move(item);
  refuse_if_offline(reference, options);
  const fs::path path = pull(name, files, options);
  const fs::path folder = options.cache / name.repo;
  if (name.gguf_parts.empty() && is_file(path)) name.gguf_parts = {path.lexically_relative(folder)};
  return hub_item(name, path, options);
}

bool needs_repair(const CachedItem& item) {
  try {
    return item.form == CachedItem::Form::manifest &&
           !OllamaManifest::read(item.path, store_of(item.path)).is_complete();
  } catch (const Error&) {
    return true;
  }
}

// The end of an error message: other tags of the same model, or names that are nearly the same.
std::string suggest_item(std::string_view reference, const HubOptions& options) {
  std::vector<std::string> names;
  for (const CachedItem& item : whole_items(options)) {
    if (item.name.starts_with(text(reference, ":"))) return did_you_mean(item.name);
    const std::string name = item.name.substr(0, item.name.rfind(":latest"));
    names.insert(names.end(), {name, name.substr(name.rfind('/') + 1)});
  }
  return did_you_mean(closest_word(reference, names));
}

}  // namespace

bool looks_like_model(std::string_view word, const HubOptions& options) {
  std::error_code absent;
  if (fs::exists(word, absent)) {
    const fs::path folder = word;
    return word.ends_with(".gguf") || (is_file(folder / kConfigFile) && has_weights(folder));
  }
  if (word.find_first_of(" \t\n") != std::string_view::npos) return false;
  if (word.ends_with(".gguf") || find_by_short_name(word, options) || without_hub_host(word))
    return true;
  if (const size_t colon = word.rfind(':'); colon != std::string_view::npos) {
    const std::string_view tag = word.substr(colon + 1);
    return tag == "latest" || (is_versioned_name(tag) && !tag.contains('/'));
  }
  if (parse_hub_name(word)) return is_versioned_name(word.substr(word.find('/')));
  return std::ranges::any_of(cached_items(options), [&](const CachedItem& item) {
    return item.name == text(word, ":latest") ||
           (is_versioned_name(word) &&
            (item.name.starts_with(text(word, ":")) || item.name.ends_with(text("/", word))));
  });
}

bool names_registry_model(std::string_view reference) {
  return !parse_hub_reference(reference) && has_tag(reference) && OllamaName::parse(reference);
}

std::optional<CachedItem> find_item(std::string_view reference, const HubOptions& options) {
  if (auto item = find_by_path(reference)) return item;
  const auto name = parse_hub_reference(reference);
  if (auto item = name ? find_hub_copy(*name, ModelFiles::all, options) : std::nullopt) return item;
  return find_stored(reference, name, name ? Leniency::usual_choice : Leniency::abbreviation,
                     options);
}

CachedItem resolve_item(std::string_view reference, ModelFiles files, const HubOptions& options) {
  if (auto item = find_by_path(reference)) return *std::move(item);
  if (const auto name = parse_hub_reference(reference)) {
    return resolve_on_hub(reference, *name, files, options);
  }
  if (auto item = find_stored(reference, {}, Leniency::abbreviation, options))
    return *std::move(item);
  if (names_registry_model(reference)) return pull_item(reference, options);
  fail(
      "there is no model \"{}\": it is no file or folder, no name that `tensai-host list` shows, "
      "and not of the form org/repo, org/repo/file.gguf or name:tag, which would be downloaded{}",
      reference, suggest_item(reference, options));
}

CachedItem pull_item(std::string_view name, const HubOptions& options) {
  if (const auto on_hub = parse_hub_reference(name)) {
    return resolve_on_hub(name, *on_hub, ModelFiles::all, options);
  }
  const auto cached = match_item(name, whole_items(options), Leniency::usual_choice);
  if (cached && !needs_repair(*cached)) return *cached;
  const auto in_registry = name.ends_with(".gguf") ? std::nullopt : OllamaName::parse(name);
  if (!in_registry) {
    fail("there is no model \"{}\": a download's name is org/repo, org/repo/file.gguf or name:tag",
         name);
  }
  refuse_if_offline(name, options);
  return {in_registry->shortest(), CachedItem::Form::manifest,
          pull_from_registry(*in_registry, options)};
}

fs::path resolve_model(std::string_view reference, ModelFiles files, const HubOptions& options) {
  return weights_of(resolve_item(reference, files, options));
}

}  // namespace tensai
