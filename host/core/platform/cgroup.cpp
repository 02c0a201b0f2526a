#include "host/core/platform/cgroup.hpp"

#include <fstream>
#include <optional>
#include <sstream>
#include <string>

namespace tensai {
namespace {

namespace fs = std::filesystem;

bool lists(const std::string& comma_separated, std::string_view name) {
  return ("," + comma_separated + ",").contains("," + std::string(name) + ",");
}

// mountinfo writes a space, tab, newline or backslash as a backslash and three octal digits.
std::string unescape(std::string field) {
  for (size_t at = 0; (at = field.find('\\', at)) != std::string::npos; ++at) {
    field.replace(at, 4, 1, static_cast<char>(std::stoi(field.substr(at + 1, 3), nullptr, 8)));
  }
  return field;
}

struct Membership {
  fs::path group;
  bool version_1 = false;
};

// A controller belongs to the version 1 hierarchy that names it, or else to the unified one.
std::optional<Membership> membership(const fs::path& root, std::string_view controller) {
  std::optional<Membership> unified;
  std::ifstream file(root / "proc/self/cgroup");
  std::string id, controllers, group;
  while (getline(file, id, ':') && getline(file, controllers, ':') && getline(file, group)) {
    if (lists(controllers, controller)) return Membership{.group = group, .version_1 = true};
    if (controllers.empty()) unified = {.group = group};
  }
  return unified;
}

}  // namespace

std::vector<fs::path> cgroup_folders(const fs::path& root, std::string_view controller) {
  const auto member = membership(root, controller);
  if (!member) return {};
  std::vector<fs::path> folders;
  std::ifstream mounts(root / "proc/self/mountinfo");
  for (std::string line; getline(mounts, line);) {
    const size_t separator = line.find(" - cgroup");
    if (separator == std::string::npos) continue;
    std::string skipped, mounted_group, mount_point, type, options;
    std::istringstream(line) >> skipped >> skipped >> skipped >> mounted_group >> mount_point;
    std::istringstream(line.substr(separator)) >> skipped >> type >> skipped >> options;
    if (member->version_1 ? !lists(options, controller) : type != "cgroup2") continue;

    // A container often has only its own part of the hierarchy mounted.
    const fs::path below = member->group.lexically_relative(unescape(mounted_group));
    if (below.empty() || *below.begin() == "..") continue;
    folders.push_back(root / fs::path(unescape(mount_point)).relative_path());
    for (const fs::path& name : below) {
      if (name != ".") folders.push_back(folders.back() / name);
    }
  }
  return folders;
}

}  // namespace tensai
