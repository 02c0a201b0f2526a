#include <fmt/format.h>

#include "cli/command.hpp"
#include "cli/json.hpp"
#include "cli/model_flags.hpp"
#include "cli/output.hpp"
#include "host/core/support/fail.hpp"
#include "host/workbench/conformance/check.hpp"
#include "tensai/status.hpp"

namespace tensai::cli::plugins_command {
namespace {

// Empty for a file without a manifest.
std::string abi_of(const Manifest& manifest) {
  return manifest.kind.empty() ? "" : fmt::format("{}.{}", manifest.abi_major, manifest.abi_minor);
}

std::vector<const tensai_device*> device_tables(const Plugin& plugin) {
  std::vector<const tensai_device*> tables;
  if (!plugin.usable() || plugin.manifest.kind != "backend") return tables;
  for (const DeviceHandle& device : devices_of(plugin)) tables.push_back(device.table);
  return tables;
}

std::string revision_of(const tensai_device& device) {
  return device.revision == nullptr ? "" : device.revision;
}

Json to_json(const Plugin& plugin) {
  std::vector<Json> devices;
  for (const tensai_device* device : device_tables(plugin)) {
    devices.push_back(
        Json::object({{"name", std::string(device->name)}, {"revision", revision_of(*device)}}));
  }
  Json::Fields fields{{"name", plugin.manifest.name},
                      {"kind", plugin.manifest.kind},
                      {"path", plugin.path.string()},
                      {"abi", abi_of(plugin.manifest)},
                      {"usable", plugin.usable()},
                      {"reason", plugin.reason},
                      {"architectures", plugin.manifest.architectures}};
  if (!devices.empty()) fields.emplace_back("devices", devices);
  return Json::object(fields);
}

std::string status_of(const Plugin& plugin) {
  if (!plugin.usable()) return "skipped: " + plugin.reason;
  if (plugin.manifest.kind == "family") {
    return fmt::format("runs {}", fmt::join(plugin.manifest.architectures, ", "));
  }
  std::string status = "usable";
  for (const tensai_device* device : device_tables(plugin)) {
    status += fmt::format("; {}", device->name);
    if (!revision_of(*device).empty()) status += fmt::format(" ({})", device->revision);
  }
  return status;
}

void list_plugins(const Arguments& arguments) {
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

void check_file(const std::string& library, const Arguments& arguments) {
  using conformance::Finding;
  std::vector<Json> list;
  std::string device;
  size_t failures = 0;
  conformance::check_plugin(library, plugin_folders(arguments), [&](const Finding& finding) {
    constexpr std::array kVerdicts = {"passed", "failed", "unclaimed"};
    const std::string verdict = kVerdicts[static_cast<size_t>(finding.verdict)];
    if (finding.verdict == Finding::Verdict::failed) ++failures;
    list.push_back(Json::object({{"device", finding.device},
                                 {"check", finding.check},
                                 {"verdict", verdict},
                                 {"detail", finding.detail}}));
    if (arguments.has(kJson)) return;
    if (std::exchange(device, finding.device) != finding.device) print_line("on " + device + ":");
    print_line(fmt::format("{:<11}{}{}{}", verdict, finding.check,
                           finding.detail.empty() ? "" : ": ", finding.detail));
  });
  if (arguments.has(kJson)) print_line(Json(list).text());
  if (failures != 0) fail("{} failed {} of {} checks", library, failures, list.size());
}

void plugins(const Arguments& arguments) {
  const std::vector<std::string>& words = arguments.operands();
  if (words.empty()) return list_plugins(arguments);
  if (words[0] != "check") fail_usage("plugins has check, but no '{}'", words[0]);
  if (words.size() != 2 || words[1].empty()) fail_usage("plugins check takes one file");
  check_file(words[1], arguments);
}

const bool kAdded = add_command({.name = "plugins",
                                 .operands = "[check FILE.so]",
                                 .summary = "List the plugins and why any is skipped, or test one.",
                                 .flags = {{kJson, kPlugins}},
                                 .run = plugins});

}  // namespace
}  // namespace tensai::cli::plugins_command
