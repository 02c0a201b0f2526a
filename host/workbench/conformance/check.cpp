#include "host/workbench/conformance/check.hpp"

#include <fmt/format.h>

#include "host/core/engine/family_text.hpp"
#include "host/core/engine/plan.hpp"
#include "host/core/support/fail.hpp"
#include "host/text/tokenizer/pattern.hpp"
#include "host/workbench/conformance/cases.hpp"
#include "tensai/abi/cluster.h"
#include "tensai/adopt.hpp"

namespace tensai::conformance {
namespace {

std::string check_manifest(const Plugin& plugin) {
  if (!plugin.usable()) fail("it {}", plugin.reason);
  const Manifest& manifest = plugin.manifest;
  if (manifest.kind == "family" && manifest.architectures.empty()) {
    fail("it is a family with no ARCHITECTURES, so no model would reach it");
  }
  return fmt::format("the {} {}, for ABI {}.{}", manifest.kind, manifest.name, manifest.abi_major,
                     manifest.abi_minor);
}

std::string check_entry(Registry& registry, Plugin& plugin) {
  if (!registry.open(plugin)) fail("it {}", plugin.reason);
  const tensai_plugin& entry = *plugin.entry;
  if (std::cmp_not_equal(entry.abi_minor, plugin.manifest.abi_minor)) {
    fail("its entry states the minor version {}, unlike its manifest", entry.abi_minor);
  }
  if (entry.init(&host_services()).failed != 0) fail("its `init` fails when it comes again");
  if (entry.get_interface("tensai.unknown/1") != nullptr) {
    fail("its `get_interface` gives a table for an id that it cannot know");
  }
  return "it loads and starts";
}

std::string check_family(const Plugin& plugin) {
  if (plugin.family().describe == nullptr) fail("it has no `describe`");
  const SplitRule split = text_rules_of(plugin).pre_tokenizer;
  if (!split.pattern.empty()) tokenizer::Pattern::regex(split.pattern);
  return fmt::format("it runs {}", fmt::join(plugin.manifest.architectures, ", "));
}

std::string check_cluster(const void* given) {
  const auto& table =
      adopt_table(given, &tensai_cluster_interface::leave, "tensai_cluster_interface");
  if (!table.join || !table.send || !table.receive || !table.pulse || !table.leave) {
    fail("its tensai_cluster_interface lacks a call");
  }
  return "it links ranks, which compute with backends of their own";
}

std::vector<DeviceHandle> checked_devices(Registry& registry, Plugin& plugin) {
  if (plugin.backend().devices == nullptr) fail("it has no `devices`");
  std::vector<DeviceHandle> devices = open_devices(registry, plugin);
  if (devices.empty()) fail("it {}", plugin.reason);
  for (const DeviceHandle& device : devices) {
    const tensai_device& table = *device.table;
    if (!table.name || !table.claims || !table.layout || !table.compile || !table.destroy_program) {
      fail("a device lacks one of `name`, `claims`, `layout`, `compile` and `destroy_program`");
    }
  }
  return devices;
}

// `check` returns what it has seen, or nothing if it had nothing to check.
bool attempt(Finding finding, const Report& report, const std::function<std::string()>& check) {
  try {
    finding.detail = check();
    finding.verdict =
        finding.detail.empty() ? Finding::Verdict::unclaimed : Finding::Verdict::passed;
  } catch (const Error& error) {
    finding.detail = error.what();
    finding.verdict = Finding::Verdict::failed;
  }
  report(finding);
  return finding.verdict != Finding::Verdict::failed;
}

}  // namespace

void check_plugin(const std::filesystem::path& library,
                  std::span<const std::filesystem::path> first_folders, const Report& report) {
  Registry alone = Registry::of_file(library, host_services());
  Plugin& plugin = alone.plugins().front();
  if (!attempt({.check = "manifest"}, report, [&] { return check_manifest(plugin); })) return;
  if (!attempt({.check = "entry"}, report, [&] { return check_entry(alone, plugin); })) return;
  if (plugin.manifest.kind == "family") {
    attempt({.check = "family"}, report, [&] { return check_family(plugin); });
    return;
  }
  if (const void* table = plugin.entry->get_interface(TENSAI_CLUSTER_ID)) {
    attempt({.check = "cluster"}, report, [&] { return check_cluster(table); });
    return;
  }
  std::vector<DeviceHandle> devices;
  const auto list = [&] {
    devices = checked_devices(alone, plugin);
    return fmt::format("it has {}", devices.size());
  };
  if (!attempt({.check = "devices"}, report, list)) return;

  Registry installed(plugin_folders(first_folders), host_services());
  const std::array<std::string, 1> last_resort = {"cpu-generic"};
  const DeviceHandle generic = open_devices(installed, *installed.backends(last_resort)[0]).at(0);
  for (const DeviceHandle& device : devices) {
    for (const Case& each : all_cases()) {
      attempt({device.table->name, std::string(each.name)}, report, [&] {
        Trial trial(device, generic);
        each.run(trial);
        return fmt::to_string(fmt::join(trial.ops(), ", "));
      });
    }
  }
}

}  // namespace tensai::conformance
