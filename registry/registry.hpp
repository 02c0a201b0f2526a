#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "registry/manifest.hpp"
#include "tensai/abi/backend.h"
#include "tensai/abi/family.h"

namespace tensai {

struct Plugin {
  std::filesystem::path path;
  Manifest manifest;                     // only the name, if the file has none
  std::string reason;                    // why it is skipped
  const void* interface = nullptr;       // of its kind, once it is open
  const tensai_plugin* entry = nullptr;  // likewise, for its other interfaces

  bool usable() const { return reason.empty(); }
  const tensai_family_interface& family() const {
    return *static_cast<const tensai_family_interface*>(interface);
  }
  const tensai_backend_interface& backend() const {
    return *static_cast<const tensai_backend_interface*>(interface);
  }
};

// Where plugins are looked for: `first`, TENSAI_PLUGIN_PATH, the user's data folder, and the
// installation that this program is part of.
std::vector<std::filesystem::path> plugin_folders(std::span<const std::filesystem::path> first);

// The plugins in some folders, ordered by kind, rank and name. None is loaded until it is needed.
class Registry {
 public:
  // Of two plugins with one name, that in the earlier folder wins.
  Registry(std::span<const std::filesystem::path> folders, const tensai_host& host);

  // Of one file alone.
  static Registry of_file(const std::filesystem::path& library, const tensai_host& host);

  std::span<Plugin> plugins() { return plugins_; }

  // Loads a plugin for good. If that fails, the plugin gets a reason and the result is false.
  bool open(Plugin& plugin);

  // The first family for an architecture, opened, or null.
  Plugin* find_family(std::string_view architecture);
  // Likewise, but fails naming the architectures there are.
  Plugin& family_for(std::string_view architecture);
  // Backends in the order to ask them: all usable ones, or the named ones and then cpu-generic.
  std::vector<Plugin*> backends(std::span<const std::string> named);

 private:
  void add(const std::filesystem::path& path);
  Plugin& named_backend(std::string_view name);

  const tensai_host* host_;
  std::vector<Plugin> plugins_;
};

}  // namespace tensai
