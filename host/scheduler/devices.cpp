#include "host/scheduler/devices.hpp"

#include "host/support/fail.hpp"
#include "tensai/status.hpp"

namespace tensai {

bool DeviceHandle::claims(const Node& node) const {
  return table->claims(table->self, NodeView(node).get()) != 0;
}

tensai_layout DeviceHandle::layout(const Node& node, const Operand& weight) const {
  tensai_layout layout{.struct_size = sizeof layout, .name = ""};
  if (weight.shape.size() == 1) return layout;
  const tensai_value value = weight.abi();
  check(table->layout(table->self, NodeView(node).get(), &value, &layout));
  return layout;
}

size_t DeviceHandle::page_bytes(const Node& state) const {
  return table->page_bytes(table->self, NodeView(state).get());
}

DeviceOrder::DeviceOrder(Registry& registry, std::span<const std::string> named_backends)
    : registry_(&registry), plugins_(registry.backends(named_backends)) {
  for (Plugin* plugin : std::span(plugins_).first(named_backends.size())) {
    if (open_devices(registry, *plugin).empty()) {
      fail("the backend {} {}", plugin->manifest.name, plugin->reason);
    }
  }
}

const DeviceHandle* DeviceOrder::at(size_t index) {
  while (index >= devices_.size() && opened_ < plugins_.size()) {
    std::ranges::move(open_devices(*registry_, *plugins_[opened_++]), std::back_inserter(devices_));
  }
  return index < devices_.size() ? &devices_[index] : nullptr;
}

std::vector<DeviceHandle> open_devices(Registry& registry, Plugin& plugin) {
  if (!registry.open(plugin)) return {};
  const tensai_device* const* list = nullptr;
  uint32_t count = 0;
  const tensai_status status = plugin.backend().devices(&list, &count);
  if (status.failed != 0 || count == 0) {
    plugin.reason = status.failed != 0 ? text("has no device: ", status.message) : "has no device";
    return {};
  }
  std::vector<DeviceHandle> devices;
  for (const tensai_device* table : std::span(list, count)) {
    devices.push_back({plugin.manifest.name, table, plugin.path});
  }
  return devices;
}

}  // namespace tensai
