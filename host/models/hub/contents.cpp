#include "host/models/hub/contents.hpp"

#include <fmt/format.h>
#include <strings.h>

#include <algorithm>

#include "host/core/support/fail.hpp"
#include "host/models/hub/cache.hpp"
#include "host/models/hub/files.hpp"

namespace tensai {
namespace {

namespace fs = std::filesystem;
using Form = CachedItem::Form;
using Items = std::vector<CachedItem>;

// An organization, a repository, and folders of GGUF files in it. This also ends a loop of links.
constexpr int kDeepest = 5;
constexpr std::string_view kOwnPrefix = ".tensai-";

bool is_folder(const fs::path& path) {
  std::error_code unknown;
  return fs::is_directory(path, unknown);
}

std::vector<fs::path> entries_of(const fs::path& folder) {
  std::error_code unreadable;
  return {fs::directory_iterator(folder, unreadable), fs::directory_iterator()};
}

bool is_within(const fs::path& path, const fs::path& folder) {
  return std::ranges::mismatch(path, folder).in2 == folder.end();
}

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
  CachedItem item{origin.empty() ? name : text(origin, "/", files.front()), Form::gguf, path};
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
    std::erase_if(inner, [](const auto& item) { return item.form != Form::gguf; });
  const bool is_download = depth == 2 && is_file(path / kLockFile);
  if (form == Form::folder || (inner.empty() && (depth == 1 || is_download))) {
    const std::string origin = depth == 1 ? read_line(path / kOriginFile) : "";
    CachedItem item{origin.empty() ? name : origin, form, path, {path}};
    if (!inner.empty()) item.parts = entries_of(path);
    for (const CachedItem& beside : inner) {
      for (const fs::path& taken : beside.parts) {
        std::erase_if(item.parts, [&](const fs::path& part) { return is_within(taken, part); });
      }
    }
    items.push_back(std::move(item));
  }
  std::ranges::move(inner, std::back_inserter(items));
}

void add_borrowed(const fs::path& folder, const HubOptions& options, Items& items) {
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
    item.borrowed = true;
    if (is_image || (name && find_cached(*name, ModelFiles::all, options) == item.path)) {
      items.push_back(std::move(item));
    }
  }
}

// Null if nothing was ever downloaded into the item's repository.
File lock_repository(const CachedItem& item, const HubOptions& options) {
  for (fs::path folder = item.path; !fs::equivalent(folder, options.cache);
       folder = folder.parent_path()) {
    if (!is_file(folder / kLockFile) || fs::is_symlink(folder)) continue;
    File lock = open_to_write(folder / kLockFile, "ae");
    if (try_to_lock(lock)) return lock;
    fail("a download into {} is running; stop it or wait for it", folder.string());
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
  Items items;
  for (const fs::path& entry : entries_of(options.cache))
    add_items(entry, entry.filename(), 1, items);
  for (const fs::path& entry : entries_of(options.hugging_face_cache))
    add_borrowed(entry, options, items);
  std::ranges::sort(items, [](const CachedItem& a, const CachedItem& b) {
    const int order = strcasecmp(a.name.c_str(), b.name.c_str());
    return order != 0 ? order < 0 : a.path < b.path;
  });
  return items;
}

CachedItem removable_item(std::string_view name, const HubOptions& options) {
  if (name.ends_with('/')) name.remove_suffix(1);
  const Items items = cached_items(options);
  auto found = std::ranges::find(items, options.cache / name, &CachedItem::path);
  for (const std::string& spelling : {text(name), text(name, ".gguf")}) {
    if (found == items.end()) found = std::ranges::find(items, spelling, &CachedItem::name);
  }
  if (found == items.end()) {
    std::vector<std::string_view> below;
    for (const CachedItem& item : items) {
      if (item.name.starts_with(text(name, "/"))) below.push_back(item.name);
    }
    if (below.empty())
      fail("there is no model \"{}\" in {}; `tensai-host models` lists them", name,
           options.cache.string());
    fail("{} is not one model; name one of {}", name, fmt::join(below, ", "));
  }
  if (found->borrowed) {
    fail("{} is in Hugging Face's cache, which is only read; `hf cache` manages that", name);
  }
  const fs::path folder = fs::canonical(found->path.parent_path());
  if (!is_within(folder, fs::canonical(options.cache))) {
    fail("{} lies behind a link, in {}; nothing outside the cache is removed", name,
         folder.string());
  }
  return *found;
}

void remove_item(const CachedItem& item, const HubOptions& options) {
  const File lock = lock_repository(item, options);
  // A linked folder that also holds GGUF files has parts beyond the link.
  if (fs::is_symlink(item.path) && item.form != Form::gguf) {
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
