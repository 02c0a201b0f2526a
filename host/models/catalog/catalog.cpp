#include "host/models/catalog/catalog.hpp"

#include "host/core/checkpoint/stored.hpp"
#include "host/core/engine/family_pipeline.hpp"
#include "host/core/engine/family_text.hpp"
#include "host/core/engine/plan.hpp"
#include "host/core/platform/cache_folder.hpp"
#include "host/core/support/fail.hpp"
#include "host/models/embedding/judging.hpp"
#include "host/models/embedding/pooling.hpp"
#include "host/models/hub/contents.hpp"
#include "host/text/format/infill.hpp"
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

bool declares_pooling(const Checkpoint& checkpoint) {
  try {
    declared_pooling(checkpoint);
    return true;
  } catch (const Error&) {
    return false;
  }
}

bool has_entry(const Checkpoint& checkpoint, Registry& registry, const char* entry) {
  try {
    make_plan(checkpoint, registry, {.entry = entry});
    return true;
  } catch (const Error&) {
    return false;
  }
}

bool has_tower(const Checkpoint& checkpoint, Registry& registry) {
  try {
    return FamilyPipeline::open(pipeline_family(checkpoint, registry), checkpoint, {}) != nullptr;
  } catch (const Error&) {
    return false;
  }
}

bool fills_in_the_middle(const Checkpoint& checkpoint) {
  try {
    infill_prompt("", "", Tokenizer::load(checkpoint));
    return true;
  } catch (const Error&) {
    return false;
  }
}

// Those that `list` shows. The others are usual, or take a tokenizer to tell.
std::vector<std::string> notable_abilities(Checkpoint& checkpoint, const LocalModel& model,
                                           Registry& registry, const StoredTemplates* from_user) {
  if (!has_entry(checkpoint, registry, "logits")) {
    if (has_entry(checkpoint, registry, "scores")) return {"rerank"};
    make_plan(checkpoint, registry, {.entry = "hidden"});  // fails for a model that runs in no way
    return {"embed"};
  }
  if (read_verdict(checkpoint.path())) return {"rerank"};
  adopt_text_rules(checkpoint, registry);
  const TextRules& own = checkpoint.text_rules();
  const StoredTemplates templates =
      from_user != nullptr ? *from_user : stored_chat_templates(checkpoint);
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
  if (has_usable_projector(model, registry) || has_tower(checkpoint, registry)) {
    abilities.emplace_back("vision");
  }
  return abilities;
}

ListedModel describe(const CachedItem& item, const HubOptions& hub, Registry& registry) {
  const auto modified = std::chrono::file_clock::to_sys(fs::last_write_time(item.path));
  ListedModel model{.name = item.name,
                    .kind = item.form == Form::folder ? "-" : "gguf",
                    .bytes = bytes_on_disk(item.parts),
                    .modified = std::chrono::system_clock::to_time_t(modified),
                    .keeper = item.keeper};
  if (item.form == Form::diffusers || item.form == Form::comfyui) {
    model.kind = item.form == Form::diffusers ? "diffusers" : "comfyui";
    model.abilities = {"image"};
    return model;
  }
  try {
    if (item.form == Form::folder)
      model.kind = Checkpoint::open_without_weights(item.path).architecture();
    const LocalModel local = local_model(item);
    model.bytes = local.bytes + bytes_on_disk(packed_files(pack_folder(hub), local.path));
    Checkpoint checkpoint = Checkpoint::open(local.path);
    model.abilities = notable_abilities(checkpoint, local, registry, nullptr);
  } catch (const Error& error) {
    model.problem = error.what();
  }
  return model;
}

}  // namespace

PackCacheOptions user_pack_cache() {
  PackCacheOptions options{.folder = pack_folder(HubOptions::from_environment())};
  options.most_bytes = bound_from_environment("TENSAI_REPACK_GIB", options.most_bytes);
  if (options.most_bytes == 0) options.folder.clear();
  return options;
}

bool has_usable_projector(const LocalModel& model, Registry& registry) {
  try {
    return !model.projector.empty() && has_tower(Checkpoint::open(model.projector), registry);
  } catch (const Error&) {
    return false;
  }
}

std::vector<std::string> abilities_of(const LocalModel& model, Registry& registry,
                                      const StoredTemplates* from_user) {
  Checkpoint checkpoint = Checkpoint::open(model.path);
  std::vector<std::string> abilities = notable_abilities(checkpoint, model, registry, from_user);
  if (std::ranges::contains(abilities, "embed") || std::ranges::contains(abilities, "rerank")) {
    return abilities;
  }
  if (fills_in_the_middle(checkpoint)) abilities.emplace_back("insert");
  abilities.emplace_back("completion");
  return abilities;
}

Catalog list_models(std::span<const fs::path> first_plugin_folders) {
  const HubOptions hub = HubOptions::from_environment();
  Registry registry(plugin_folders(first_plugin_folders), host_services());
  Catalog catalog{.packed_bytes = bytes_on_disk({pack_folder(hub)})};
  for (const CachedItem& item : cached_items(hub)) {
    if (item.form == Form::other) {
      catalog.others.push_back(item.name);
    } else if (item.form != Form::projector) {
      catalog.models.push_back(describe(item, hub, registry));
    }
  }
  return catalog;
}

size_t remove_model(std::string_view name) {
  const HubOptions hub = HubOptions::from_environment();
  const CachedItem item = removable_item(name, hub);
  Paths packed;
  for (const fs::path& source :
       item.form == Form::manifest ? std::span(item.parts) : std::span(&item.path, 1)) {
    packed.append_range(packed_files(pack_folder(hub), source));
  }
  const size_t bytes =
      bytes_on_disk(packed) + (fs::is_symlink(item.path) ? 0 : bytes_on_disk(item.parts));
  remove_item(item, hub);
  for (const fs::path& file : packed) fs::remove(file);
  return bytes;
}

}  // namespace tensai
