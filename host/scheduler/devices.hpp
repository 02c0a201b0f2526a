#pragma once

#include <deque>
#include <string>

#include "registry/registry.hpp"
#include "tensai/node.hpp"

namespace tensai {

// One device of a backend, called with the host's types.
struct DeviceHandle {
  std::string backend;
  const tensai_device* table;
  std::filesystem::path library;

  bool has_own_memory() const { return table->memory_bytes != 0; }
  bool claims(const Node& node) const;
  tensai_layout layout(const Node& node, const Operand& weight) const;
  size_t page_bytes(const Node& state) const;
};

// The registry's devices in order. A backend is opened only when those before it were not enough.
class DeviceOrder {
 public:
  DeviceOrder(Registry& registry, std::span<const std::string> named_backends);
  explicit DeviceOrder(std::deque<DeviceHandle> devices) : devices_(std::move(devices)) {}

  // Null past the last.
  const DeviceHandle* at(size_t index);

 private:
  Registry* registry_ = nullptr;
  std::vector<Plugin*> plugins_;
  size_t opened_ = 0;
  std::deque<DeviceHandle> devices_;
};

// Opens a backend and lists its devices. If it has none, the plugin gets the reason.
std::vector<DeviceHandle> open_devices(Registry& registry, Plugin& plugin);

}  // namespace tensai
