#include "registry/registry.hpp"

#include <algorithm>
#include <set>
#include <tuple>

#include "registry/cpu_features.hpp"
#include "registry/library.hpp"
#include "tensai/adopt.hpp"
#include "tensai/status.hpp"

namespace tensai {
namespace {

namespace fs = std::filesystem;

void check_abi(int major, int minor) {
  if (major == TENSAI_ABI_MAJOR) return;
  throw Error(text("was built for ABI ", major, ".", minor, ", and this host has ",
                   TENSAI_ABI_MAJOR, ".", TENSAI_ABI_MINOR, ": rebuild it with this SDK"));
}

void check_runnable(const Manifest& manifest) {
  check_abi(manifest.abi_major, manifest.abi_minor);
  if (manifest.kind != "family" && manifest.kind != "backend") {
    throw Error(text("is of the unknown kind ", manifest.kind));
  }
  for (const std::string& feature : manifest.cpu_features) {
    if (!cpu_supports(feature)) throw Error(text("needs ", feature, ", which this CPU lacks"));
  }
}

std::set<fs::path> libraries_in(const fs::path& folder) {
  std::set<fs::path> libraries;
  std::error_code absent;
  for (const auto& entry : fs::directory_iterator(folder, absent)) {
    // Opening a pipe would wait for ever.
    if (entry.path().extension() == ".so" && !entry.is_other(absent))
      libraries.insert(fs::absolute(entry.path()));
  }
  return libraries;
}

const void* interface_of(const tensai_plugin& entry, bool is_family) {
  const char* id = is_family ? TENSAI_FAMILY_ID : TENSAI_BACKEND_ID;
  const void* table = entry.get_interface(id);
  if (table == nullptr) throw Error(text("does not offer ", id));
  if (is_family)
    return &adopt_table(table, &tensai_family_interface::describe, "tensai_family_interface");
  return &adopt_table(table, &tensai_backend_interface::devices, "tensai_backend_interface");
}

std::string describe_skipped(const Plugin& plugin) {
  return text(plugin.path.string(), " ", plugin.reason);
}

}  // namespace

Registry::Registry(std::span<const fs::path> folders, const tensai_host& host) : host_(&host) {
  for (const fs::path& folder : folders) {
    for (const fs::path& path : libraries_in(folder)) add(path);
  }
  std::ranges::sort(plugins_, {}, [](const Plugin& plugin) {
    const Manifest& manifest = plugin.manifest;
    return std::tuple(manifest.kind.empty(), manifest.kind, -int64_t{manifest.rank}, manifest.name,
                      !plugin.usable(), plugin.path);
  });
}

Registry Registry::of_file(const fs::path& library, const tensai_host& host) {
  Registry registry({}, host);
  registry.add(fs::absolute(library));
  return registry;
}

void Registry::add(const fs::path& path) {
  if (std::ranges::contains(plugins_, path, &Plugin::path)) return;
  Plugin plugin{.path = path, .manifest = {.name = path.stem()}};
  try {
    plugin.manifest = read_manifest(path);
    check_runnable(plugin.manifest);
    for (const Plugin& earlier : plugins_) {
      if (earlier.usable() && earlier.manifest.name == plugin.manifest.name) {
        throw Error(text("is hidden by ", earlier.path.string()));
      }
    }
  } catch (const Error& error) {
    plugin.reason = error.what();
  }
  plugins_.push_back(std::move(plugin));
}

bool Registry::open(Plugin& plugin) {
  if (!plugin.usable() || plugin.interface != nullptr) return plugin.usable();
  try {
    const tensai_plugin& entry =
        adopt_table(&load_entry(plugin.path), &tensai_plugin::get_interface, "tensai_plugin");
    check_abi(static_cast<int>(entry.abi_major), static_cast<int>(entry.abi_minor));
    if (const tensai_status status = entry.init(host_); status.failed != 0) {
      throw Error(text("could not start: ", status.message));
    }
    plugin.entry = &entry;
    plugin.interface = interface_of(entry, plugin.manifest.kind == "family");
  } catch (const Error& error) {
    plugin.reason = error.what();
  }
  return plugin.usable();
}

Plugin* Registry::find_family(std::string_view architecture) {
  for (Plugin& plugin : plugins_) {
    const Manifest& manifest = plugin.manifest;
    const bool runs_it = std::ranges::count(manifest.architectures, architecture) != 0;
    if (manifest.kind == "family" && runs_it && open(plugin)) return &plugin;
  }
  return nullptr;
}

Plugin& Registry::family_for(std::string_view architecture) {
  if (Plugin* found = find_family(architecture)) return *found;
  const Plugin* skipped = nullptr;
  std::string known;
  for (const Plugin& plugin : plugins_) {
    if (plugin.manifest.kind != "family") continue;
    for (const std::string& name : plugin.manifest.architectures) {
      if (name == architecture && skipped == nullptr) skipped = &plugin;
      if (plugin.usable()) known += (known.empty() ? "" : ", ") + name;
    }
  }
  if (skipped != nullptr) {
    throw Error(
        text("the plugin for '", architecture, "' is skipped: ", describe_skipped(*skipped)));
  }
  throw Error(text("no plugin runs the architecture '", architecture, "'; the installed ones run ",
                   known.empty() ? "none" : known, ". Add one with -plugins DIR"));
}

Plugin& Registry::named_backend(std::string_view name) {
  const Plugin* skipped = nullptr;
  for (Plugin& plugin : plugins_) {
    if (plugin.manifest.name != name || plugin.manifest.kind == "family") continue;
    if (open(plugin)) return plugin;
    skipped = &plugin;
  }
  if (skipped != nullptr) {
    throw Error(text("the backend ", name, " is skipped: ", describe_skipped(*skipped)));
  }
  throw Error(text("there is no backend '", name, "'; `tensai-host plugins` lists them"));
}

std::vector<Plugin*> Registry::backends(std::span<const std::string> named) {
  std::vector<Plugin*> order;
  const auto add_once = [&](Plugin& plugin) {
    if (std::ranges::count(order, &plugin) == 0) order.push_back(&plugin);
  };
  for (const std::string& name : named) add_once(named_backend(name));
  for (Plugin& plugin : plugins_) {
    const bool wanted = named.empty() || plugin.manifest.name == "cpu-generic";
    if (wanted && plugin.manifest.kind == "backend" && plugin.usable()) add_once(plugin);
  }
  return order;
}

}  // namespace tensai
