#include <fmt/format.h>

#include "cli/command.hpp"
#include "cli/json.hpp"
#include "cli/model_flags.hpp"
#include "cli/output.hpp"

namespace tensai::cli {
namespace {

// Empty for a file without a manifest.
std::string abi_of(const Manifest& manifest) {
  return manifest.kind.empty() ? "" : fmt::format("{}.{}", manifest.abi_major, manifest.abi_minor);
}

Json to_json(const Plugin& plugin) {
  return Json::object({{"name", plugin.manifest.name},
                       {"kind", plugin.manifest.kind},
                       {"path", plugin.path.string()},
                       {"abi", abi_of(plugin.manifest)},
                       {"usable", plugin.usable()},
                       {"reason", plugin.reason},
                       {"architectures", plugin.manifest.architectures}});
}

std::string status_of(const Plugin& plugin) {
  if (!plugin.usable()) return "skipped: " + plugin.reason;
  const std::vector<std::string>& architectures = plugin.manifest.architectures;
  return architectures.empty() ? "usable" : fmt::format("runs {}", fmt::join(architectures, ", "));
}

void plugins(const Arguments& arguments) {
  std::vector<Json> list;
  Table table{{"name", "kind", "abi", "path", "status"}};
  for (const Plugin& plugin : try_plugins(plugin_folders(arguments))) {
    list.push_back(to_json(plugin));
    table.push_back({plugin.manifest.name, plugin.manifest.kind, abi_of(plugin.manifest),
                     plugin.path.string(), status_of(plugin)});
  }
  if (arguments.has(kJson)) {
    print_line(Json(list).text());
  } else {
    print_table(table);
  }
}

const bool kAdded = add_command({.name = "plugins",
                                 .summary = "List the plugins in order, and why any is skipped.",
                                 .flags = {{kJson, kPlugins}},
                                 .run = plugins});

}  // namespace
}  // namespace tensai::cli
