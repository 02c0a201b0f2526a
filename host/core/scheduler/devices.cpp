#include "host/core/scheduler/devices.hpp"

#include <fmt/format.h>

#include <map>

#include "host/core/scheduler/device_memory.hpp"
#include "host/core/support/fail.hpp"
#include "tensai/adopt.hpp"
#include "tensai/status.hpp"

namespace tensai {

std::mutex& mutex_of(const tensai_device* device) {
  static std::mutex guard;
  static std::map<const tensai_device*, std::mutex> mutexes;
  const std::scoped_lock lock(guard);
  return mutexes[device];
}

bool DeviceHandle::claims(const Node& node) const {
  const std::scoped_lock lock(mutex_of(table));
  return table->claims(table->self, NodeView(node).get()) != 0;
}

tensai_layout DeviceHandle::layout(const Node& node, const Operand& weight) const {
  tensai_layout layout{.struct_size = sizeof layout, .name = ""};
  if (weight.shape.size() == 1) return layout;
  const tensai_value value = weight.abi();
  const std::scoped_lock lock(mutex_of(table));
  check(table->layout(table->self, NodeView(node).get(), &value, &layout));
  return layout;
}

size_t DeviceHandle::page_bytes(const Node& state) const {
  const std::scoped_lock lock(mutex_of(table));
  return table->page_bytes(table->self, NodeView(state).get());
}

void DeviceHandle::check_loading(tensai_status status) const {
  if (status.failed != TENSAI_FAILED || !has_own_memory()) return check(status);
  throw DeviceFull(fmt::format("{} could not load its layers: {}", table->name, status.message));
}

DeviceOrder::DeviceOrder(Registry& registry, std::span<const std::string> named_backends,
                         GpuChoice gpus)
    : registry_(&registry),
      plugins_(registry.backends(named_backends)),
      named_count_(named_backends.size()),
      gpus_(std::move(gpus)) {
  while (opened_ < named_count_) open_next();
}

const DeviceHandle* DeviceOrder::at(size_t index) {
  while (index >= devices_.size() && opened_ < plugins_.size()) open_next();
  return index < devices_.size() ? &devices_[index] : nullptr;
}

std::vector<const DeviceHandle*> DeviceOrder::accelerators() {
  std::vector<const DeviceHandle*> found;
  const DeviceHandle* device = nullptr;
  while ((device = at(found.size())) && device->has_own_memory()) found.push_back(device);
  return found;
}

void DeviceOrder::open_next() {
  const bool named = opened_ < named_count_;
  Plugin& plugin = *plugins_[opened_++];
  // Opening a GPU's backend loads every driver, which takes longer than the rest of a start.
  if (const Manifest& manifest = plugin.manifest; !named && !manifest.device_files.empty()) {
    if (gpus_.use == GpuUse::none) return;
    if (!has_device_files(manifest)) {
      unused_.push_back({manifest.name, fmt::format("has no device: there is no {}",
                                                    fmt::join(manifest.device_files, " or "))});
      return;
    }
  }
  const std::vector<DeviceHandle> found = open_devices(*registry_, plugin);
  if (found.empty()) {
    if (named) fail("the backend {} {}", plugin.manifest.name, plugin.reason);
    unused_.push_back({plugin.manifest.name, plugin.reason});
  }
  const auto is_software = [](const DeviceHandle& device) {
    return device.table->kind == TENSAI_DEVICE_SOFTWARE_GPU;
  };
  for (const DeviceHandle& device : found) {
    std::string objection = named ? "" : objection_to(device);
    // The CPU's own kernels are the better place for what the hardware has no room for.
    if (is_software(device) && !std::ranges::all_of(found, is_software)) {
      objection = "is a software device beside a hardware one";
    }
    const bool is_tested = objection.empty() && !named && device.is_gpu();
    if (is_tested) objection = gpus_.find_fault(device);
    if (objection.empty()) {
      devices_.push_back(device);
    } else {
      unused_.push_back(
          {text(device.label(), " (", device.table->name, ")"), objection, is_tested});
    }
  }
}

std::string DeviceOrder::objection_to(const DeviceHandle& device) const {
  const uint64_t kind = device.table->kind;
  if (kind == TENSAI_DEVICE_PLAIN) return "";
  if (kind != TENSAI_DEVICE_DISCRETE_GPU && kind != TENSAI_DEVICE_SHARED_GPU) {
    return text("is a software device, which only -backend ", device.backend, " uses");
  }
  if (gpus_.use == GpuUse::none) return "is not wanted";
  if (kind == TENSAI_DEVICE_SHARED_GPU && gpus_.use == GpuUse::discrete) {
    return "shares the machine's memory, so only -gpu uses it";
  }
  return "";
}

std::vector<DeviceHandle> devices_of(const Plugin& plugin) {
  const void* backend = plugin.entry->get_interface(TENSAI_BACKEND_ID);
  if (backend == nullptr) return {};
  const tensai_device* const* list = nullptr;
  uint32_t count = 0;
  check(adopt_table(backend, &tensai_backend_interface::devices, "tensai_backend_interface")
            .devices(&list, &count));
  const tensai_pages_interface* pages = nullptr;
  if (const void* offered = plugin.entry->get_interface(TENSAI_PAGES_ID))
    pages = &adopt_table(offered, &tensai_pages_interface::address, "tensai_pages_interface");
  std::vector<DeviceHandle> devices;
  for (const tensai_device* table : std::span(list, count)) {
    devices.push_back({plugin.manifest.name,
                       &adopt_table(table, &tensai_device::revision, "tensai_device"), plugin.path,
                       devices.size(), false, pages});
  }
  return devices;
}

std::optional<DeviceHandle> own_ops_device(const Plugin& family) {
  const std::vector<DeviceHandle> devices = devices_of(family);
  return devices.empty() ? std::nullopt : std::optional(devices.front());
}

std::vector<DeviceHandle> open_devices(Registry& registry, Plugin& plugin) {
  if (!registry.open(plugin)) return {};
  try {
    std::vector<DeviceHandle> devices = devices_of(plugin);
    if (devices.empty()) plugin.reason = "has no device";
    return devices;
  } catch (const Error& error) {
    plugin.reason = text("has no device: ", error.what());
    return {};
  }
}

}  // namespace tensai
