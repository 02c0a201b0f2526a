#include "registry/folders.hpp"

#include <cstdlib>
#include <sstream>

#include "registry/library.hpp"
#include "registry/registry.hpp"
#include "tensai/error.hpp"

namespace tensai {
namespace {

namespace fs = std::filesystem;

// Empty under raised privileges, where the caller's environment must not choose the code.
std::string environment(const char* name) {
  const char* value = secure_getenv(name);
  return value == nullptr ? "" : value;
}

}  // namespace

fs::path user_data_folder() {
  const fs::path data = environment("XDG_DATA_HOME");
  return (data.is_absolute() ? data : fs::path(environment("HOME")) / ".local/share") / "tensai";
}

std::vector<fs::path> plugin_folders(std::span<const fs::path> first) {
  std::vector<fs::path> folders;
  for (const fs::path& folder : first) {
    if (!fs::is_directory(folder)) {
      throw Error(text("the plugin folder '", folder.string(), "' does not exist or is a file"));
    }
    folders.push_back(fs::canonical(folder));
  }
  // A relative or empty entry would load code from wherever the program is run.
  const auto add_if_absolute = [&](const fs::path& folder) {
    if (folder.is_absolute()) folders.push_back(folder);
  };
  std::istringstream list(environment("TENSAI_PLUGIN_PATH"));
  for (std::string entry; std::getline(list, entry, ':');) add_if_absolute(entry);

  add_if_absolute(user_data_folder() / "plugins");
  add_if_absolute(program_path().parent_path().parent_path() / TENSAI_PLUGIN_SUBDIR);
  return folders;
}

}  // namespace tensai
