#include "host/models/catalog/catalog.hpp"

#include <charconv>
#include <cstdlib>

#include "host/core/checkpoint/stored.hpp"
#include "host/core/engine/family_text.hpp"
#include "host/core/engine/plan.hpp"
#include "host/core/support/fail.hpp"
#include "host/models/embedding/pooling.hpp"
#include "host/models/hub/contents.hpp"
#include "host/text/format/reasoning.hpp"
#include "host/text/tool_calls/tool_calls.hpp"

namespace tensai {
namespace {

namespace fs = std::filesystem;
using Form = CachedItem::Form;
using Paths = std::vector<fs::path>;

// Hidden, so that it is no organization's name.
fs::path pack_folder(const HubOptions& hub) {
  return hub.cache.empty() ? "" : hub.cache / ".packed";
}

size_t bytes_of(const Paths& paths) {
  size_t bytes = 0;
  std::error_code unreadable;
  const auto add = [&](const fs::path& path) {
    const size_t size = fs::file_size(path, unreadable);
    if (!unreadable) bytes += size;
  };
  for (const fs::path& path : paths) {
    add(path);
    for (const auto& entry : fs::recursive_directory_iterator(
             path, fs::directory_options::skip_permission_denied, unreadable)) {
      add(entry.path());
    }
  }
  return bytes;
}

bool declares_pooling(const Checkpoint& checkpoint) {
  try {
    declared_pooling(checkpoint);
    return true;
  } catch (const Error&) {
    return false;
  }
}

std::vector<std::string> abilities_of(Checkpoint checkpoint, Registry& registry) {
  if (!make_plan(checkpoint, registry, {.entry = "hidden"}).graph.causal) return {"embed"};
  adopt_text_rules(checkpoint, registry);
  const TextRules& own = checkpoint.text_rules();
  const StoredTemplates templates = stored_chat_templates(checkpoint);
  const std::string standard = templates.standard.value_or("");
  std::vector<std::string> abilities;
  const std::string for_tools = templates.tool_use.value_or(standard);
  const ChatTemplate chat_template(for_tools, {.origin = "its chat template"});
  if (find_convention(chat_template, for_tools, own.tool_calls)) abilities.emplace_back("tools");
  if (ReasoningSplitter::is_opened_in(standard, own.reasoning) ||
      !find_reasoning_markers(chat_template).opener.empty()) {
    abilities.emplace_back("think");
  }
  if (declares_pooling(checkpoint)) abilities.emplace_back("embed");
  return abilities;
}

ListedModel describe(const CachedItem& item, const HubOptions& hub, Registry& registry) {
  const auto modified = std::chrono::file_clock::to_sys(fs::last_write_time(item.path));
  ListedModel model{
      .name = item.name,
      .kind = item.form == Form::gguf ? "gguf" : "-",
      .bytes = bytes_of(item.parts) + bytes_of(packed_files(pack_folder(hub), item.path)),
      .modified = std::chrono::system_clock::to_time_t(modified),
      .borrowed = item.borrowed};
  if (item.form == Form::diffusers || item.form == Form::comfyui) {
    model.kind = item.form == Form::diffusers ? "diffusers" : "comfyui";
    model.abilities = {"image"};
    return model;
  }
  try {
    if (item.form == Form::folder)
      model.kind = Checkpoint::open_without_weights(item.path).architecture();
    model.abilities = abilities_of(Checkpoint::open(item.path), registry);
  } catch (const Error& error) {
    model.problem = error.what();
  }
  return model;
}

}  // namespace

PackCacheOptions user_pack_cache() {
  PackCacheOptions options{.folder = pack_folder(HubOptions::from_environment())};
  const char* variable = std::getenv("TENSAI_REPACK_GIB");
  if (const std::string_view limit = variable != nullptr ? variable : ""; !limit.empty()) {
    uint32_t gibibytes = 0;
    const auto [end, error] = std::from_chars(limit.begin(), limit.end(), gibibytes);
    if (error != std::errc() || end != limit.end()) {
      fail("TENSAI_REPACK_GIB should be a whole number, not '{}'", limit);
    }
    options.most_bytes = size_t{gibibytes} << 30;
    if (gibibytes == 0) options.folder.clear();
  }
  return options;
}

Catalog list_models(std::span<const fs::path> first_plugin_folders) {
  const HubOptions hub = HubOptions::from_environment();
  Registry registry(plugin_folders(first_plugin_folders), host_services());
  Catalog catalog{.packed_bytes = bytes_of({pack_folder(hub)})};
  for (const CachedItem& item : cached_items(hub)) {
    if (item.form == Form::other) {
      catalog.others.push_back(item.name);
    } else {
      catalog.models.push_back(describe(item, hub, registry));
    }
  }
  return catalog;
}

size_t remove_model(std::string_view name) {
  const HubOptions hub = HubOptions::from_environment();
  const CachedItem item = removable_item(name, hub);
  const Paths packed = packed_files(pack_folder(hub), item.path);
  const size_t bytes = bytes_of(packed) + (fs::is_symlink(item.path) ? 0 : bytes_of(item.parts));
  remove_item(item, hub);
  for (const fs::path& file : packed) fs::remove(file);
  return bytes;
}

}  // namespace tensai
