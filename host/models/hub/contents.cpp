#include "host/models/hub/contents.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "host/core/checkpoint/settings.hpp"
#include "host/core/support/fail.hpp"
#include "host/models/hub/cache.hpp"
#include "host/models/hub/files.hpp"
#include "host/models/hub/gguf_names.hpp"
#include "host/models/hub/matching.hpp"
#include "host/models/hub/ollama_store.hpp"

namespace tensai {
namespace {

namespace fs = std::filesystem;
using Form = CachedItem::Form;
using Items = std::vector<CachedItem>;

// An organization, a repository, and folders of GGUF files in it. This also ends a loop of links.
constexpr int kDeepest = 5;
constexpr std::string_view kOwnPrefix = ".tensai-";

Form form_of(const fs::path& folder) {
  const auto has = [&](const char* name) { return is_folder(folder / name); };
  if (has("vae") && has("text_encoder") && (has("transformer") || has("unet")))
    return Form::diffusers;
  if (has("diffusion_models") || has("split_files/diffusion_models")) return Form::comfyui;
  return is_file(folder / kConfigFile) ? Form::folder : Form::other;
}

// A split is listed by its first part.
void add_gguf(const fs::path& path, const std::string& name, Items& items) {
  const std::vector<std::string> files = split_parts(path.filename());
  if (files.front() != path.filename()) return;
  const std::string origin = read_line(path.string() + kOriginFile);
  CachedItem item{origin.empty() ? name : text(origin, "/", files.front()),
                  is_projector(files.front()) ? Form::projector : Form::gguf, path};
  for (const fs::path& entry : entries_of(path.parent_path())) {
    const std::string file = entry.filename();
    if (std::ranges::count(files, file.substr(0, file.find(kOwnPrefix))) != 0) {
      item.parts.push_back(entry);
    }
  }
  items.push_back(std::move(item));
}

// `depth` is 1 for what lies in the cache's root.
void add_items(const fs::path& path, const std::string& name, int depth, Items& items) {
  if (path.filename().string().starts_with('.') || depth > kDeepest) return;
  if (path.extension() == ".gguf" && is_file(path)) return add_gguf(path, name, items);
  if (path.extension() == kPartialSuffix && path.stem().extension() == ".gguf") {
    items.push_back({name, Form::other, path, {path, path.string() + kEtagSuffix}});
    return;
  }
  if (!is_folder(path)) return;
  const Form form = form_of(path);
  if (form == Form::diffusers || form == Form::comfyui) {
    items.push_back({name, form, path, {path}});
    return;
  }
  Items inner;
  for (const fs::path& entry : entries_of(path)) {
    add_items(entry, text(name, "/", entry.filename().string()), depth + 1, inner);
  }
  // A model's own folders are no items, but GGUF files may lie beside it.
  if (form == Form::folder)
    std::erase_if(inner, [](const auto& item) {
      return item.form != Form::gguf && item.form != Form::projector;
    });
  const bool is_download = depth == 2 && is_file(path / kLockFile);
  if (form == Form::folder || (inner.empty() && (depth == 1 || is_download))) {
    const std::string origin = depth == 1 ? read_line(path / kOriginFile) : "";
    CachedItem item{origin.empty() ? name : origin, form, path, {path}};
    if (!inner.empty()) item.parts = entries_of(path);
    for (const CachedItem& beside : inner) {
      for (const fs::path& taken : beside.parts) {
        std::erase_if(item.parts, [&](const fs::path& part) { return lies_in(taken, part); });
      }
    }
    items.push_back(std::move(item));
  }
  std::ranges::move(inner, std::back_inserter(items));
}

void add_snapshot(const fs::path& folder, const HubOptions& options, Items& items) {
  constexpr std::string_view kPrefix = "models--";
  std::string repo = folder.filename();
  const size_t dashes = repo.find("--", kPrefix.size());
  const std::string commit = read_line(folder / "refs/main");
  if (!repo.starts_with(kPrefix) || dashes == std::string::npos || !is_confined(commit)) return;
  repo.replace(dashes, 2, "/").erase(0, kPrefix.size());
  Items found;
  add_items(folder / "snapshots" / commit, repo, 2, found);
  for (CachedItem& item : found) {
    const auto name = parse_hub_name(item.name);
    const bool is_image = item.form == Form::diffusers || item.form == Form::comfyui;
    if (is_image || (name && find_cached(*name, ModelFiles::all, options) == item.path)) {
      items.push_back(std::move(item));
    }
  }
}

Items items_in_tree(const fs::path& root) {
  Items items;
  for (const fs::path& entry : entries_of(root)) add_items(entry, entry.filename(), 1, items);
  return items;
}

Items items_in_snapshots(const fs::path& root, const HubOptions& options) {
  const HubOptions there{.cache = options.cache, .hugging_face_cache = root};
  Items items;
  for (const fs::path& entry : entries_of(root)) add_snapshot(entry, there, items);
  return items;
}

Items items_in_store(const fs::path& store) {
  Items items;
  for (const auto& [name, file] : stored_manifests(store)) {
    items.push_back({name.shortest(), Form::manifest, file});
  }
  return items;
}

// llama.cpp used to keep org/repo/file.gguf as org_repo_file.gguf, beside a
// manifest=org=repo=tag.json that tells where the names end. Now it has Hugging Face's layout.
Items items_of_llama_cpp(const HubOptions& options) {
  Items items;
  std::set<std::string> repositories;
  for (const fs::path& entry : entries_of(options.llama_cpp_cache)) {
    const std::string file = entry.filename();
    if (file.ends_with(".gguf")) add_items(entry, file, 1, items);
    const auto parts = file | std::views::split('=') | std::ranges::to<std::vector<std::string>>();
    if (parts.size() == 4 && parts[0] == "manifest") {
      repositories.insert(text(parts[1], "/", parts[2], "/"));
    }
  }
  for (const std::string& repository : repositories) {
    std::string flat = repository;
    std::ranges::replace(flat, '/', '_');
    for (CachedItem& item : items) {
      if (item.name.starts_with(flat)) item.name.replace(0, flat.size(), repository);
    }
  }
  items.append_range(items_in_snapshots(options.llama_cpp_cache, options));
  return items;
}

fs::path lm_studio_models(const fs::path& home) {
  try {
    const auto settings = SettingsFile::read_json(home / "settings.json");
    if (const auto chosen = settings.string("downloadsFolder")) return *chosen;
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the usual folder may still hold models
  }
  return home / "models";
}

// Whether a download of it has ended. A damaged manifest counts, so that its fault is told.
bool is_whole(const CachedItem& item) {
  if (item.form == Form::folder) return has_weights(item.path);
  if (item.form == Form::gguf) {
    return std::ranges::all_of(split_parts(item.path),
                               [](const auto& part) { return is_file(part); });
  }
  if (item.form != Form::manifest) return false;
  if (!item.keeper.empty()) return true;
  try {
    return OllamaManifest::read(item.path, store_of(item.path)).is_complete();
  } catch (const Error&) {
    return true;
  }
}

// A projector goes with the last model that uses it.
void add_unshared_projector(CachedItem& item, const Items& items) {
  const fs::path projector = projector_of(item);
  const bool is_shared = std::ranges::any_of(items, [&](const CachedItem& other) {
    return other.path != item.path && projector_of(other) == projector;
  });
  if (!projector.empty() && !is_shared) item.parts.push_back(projector);
}

// Null if nothing was ever downloaded into the item's repository.
File lock_repository(const CachedItem& item, const HubOptions& options) {
  for (fs::path folder = item.path; !fs::equivalent(folder, options.cache);
       folder = folder.parent_path()) {
    if (!is_file(folder / kLockFile) || fs::is_symlink(folder)) continue;
    File lock = open_to_write(folder / kLockFile, "ae");
    if (try_to_lock(lock)) return lock;
    fail("a download beside {} is running; stop it or wait for it", item.name);
  }
  return {nullptr, std::fclose};
}

void remove_tree(const fs::path& path) {
  std::error_code error;
  fs::remove_all(path, error);
  if (error) fail("cannot remove {}: {}", path.string(), error.message());
}

}  // namespace

std::vector<CachedItem> cached_items(const HubOptions& options) {
  Items items = items_in_tree(options.cache);
  items.append_range(items_in_store(own_store(options)));
  const auto borrow = [&](Items found, std::string_view keeper) {
    for (CachedItem& item : found) {
      item.keeper = keeper;
      if (item.form != Form::other) items.push_back(std::move(item));
    }
  };
  borrow(items_in_snapshots(options.hugging_face_cache, options), kHuggingFaceCache);
  for (const fs::path& store : options.ollama_stores)
    borrow(items_in_store(store), "Ollama's store");
  for (const fs::path& home : options.lm_studio_homes) {
    borrow(items_in_tree(lm_studio_models(home)), "LM Studio's folder");
  }
  borrow(items_of_llama_cpp(options), "llama.cpp's cache");
  std::ranges::stable_sort(items, {}, [](const CachedItem& item) { return lower_case(item.name); });
  return items;
}

std::vector<CachedItem> whole_items(const HubOptions& options) {
  return cached_items(options) | std::views::filter(is_whole) | std::ranges::to<Items>();
}

CachedItem item_at(const fs::path& path, std::string name) {
  if (is_folder(path)) return {std::move(name), Form::folder, path, {path}};
  CachedItem item{std::move(name), Form::gguf, path};
  item.parts.append_range(split_parts(path));
  return item;
}

fs::path weights_of(const CachedItem& item) {
  if (item.form != Form::manifest) return item.path;
  return OllamaManifest::read(item.path, store_of(item.path)).blob("model");
}

fs::path projector_of(const CachedItem& item) {
  if (item.form != Form::gguf) return {};
  fs::path folder = fs::absolute(item.path).parent_path();
  std::string model = item.path.filename();
  std::string prefix;  // that its repository's files have in a flat folder
  if (const auto name = parse_hub_name(item.name); name && !name->gguf_parts.empty()) {
    const std::string& file = name->gguf_parts.front();
    if (model.ends_with(file)) prefix = model.substr(0, model.size() - file.size());
    model.erase(0, prefix.size());
  }
  // Large models have a folder for each quantization, and their projector above those.
  std::vector<std::string> files;
  if (const std::string inner = folder.filename(); is_quantization(inner)) {
    for (const fs::path& entry : entries_of(folder)) files.push_back(inner / entry.filename());
    model = text(inner, "/", model);
    folder = folder.parent_path();
  }
  for (const fs::path& entry : entries_of(folder)) {
    const std::string file = entry.filename();
    if (file.starts_with(prefix)) files.push_back(file.substr(prefix.size()));
  }
  const auto chosen = choose_projector(files, model);
  return chosen ? folder / (prefix + *chosen) : fs::path();
}

std::string name_at(std::string_view reference, const HubOptions& options) {
  if (reference.ends_with('/')) reference.remove_suffix(1);
  const Items items = cached_items(options);
  const auto found = std::ranges::find(items, options.cache / reference, &CachedItem::path);
  return found != items.end() ? found->name : std::string(reference);
}

CachedItem removable_item(std::string_view name, const HubOptions& options) {
  const Items items = cached_items(options);
  std::optional<CachedItem> found = match_item(name, items, Leniency::spelling);
  if (!found) {
    std::vector<std::string> below;
    for (const CachedItem& item : items) {
      if (item.name.starts_with(text(name, "/")) || item.name.starts_with(text(name, ":")) ||
          item.name.ends_with(text("/", name))) {
        below.push_back(item.name);
      }
    }
    if (below.empty()) fail("there is no model \"{}\"; `tensai-host list` shows them", name);
    fail_as_ambiguous(name, below);
  }
  if (!found->keeper.empty()) {
    fail("{} is in {}, which is only read; remove it with the program that put it there", name,
         found->keeper);
  }
  if (!lies_in(fs::canonical(found->path.parent_path()), fs::canonical(options.cache))) {
    fail("{} lies behind a link; nothing outside the cache is removed", name);
  }
  if (found->form == Form::manifest) {
    found->parts = unshared_blobs(found->path);
    found->parts.push_back(found->path);
  }
  add_unshared_projector(*found, items);
  return *found;
}

void remove_item(const CachedItem& item, const HubOptions& options) {
  const File lock = lock_repository(item, options);
  // A linked folder that also holds GGUF files has parts beyond the link.
  if (fs::is_symlink(item.path) && is_folder(item.path)) {
    remove_tree(item.path);
  } else {
    for (const fs::path& part : item.parts) remove_tree(part);
  }
  const auto is_own = [](const fs::path& entry) {
    return entry.filename().string().starts_with(kOwnPrefix);
  };
  for (fs::path folder = item.path.parent_path();
       !fs::equivalent(folder, options.cache) && std::ranges::all_of(entries_of(folder), is_own);
       folder = folder.parent_path()) {
    remove_tree(folder);
  }
}

}  // namespace tensai
