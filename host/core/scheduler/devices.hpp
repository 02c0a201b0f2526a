#pragma once

#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <string>

#include "registry/registry.hpp"
#include "tensai/abi/pages.h"
#include "tensai/op_traits.hpp"

namespace tensai {

// Held around the calls that abi/backend.h reserves for one thread at a time. Like its device, it
// belongs to the whole process.
std::mutex& mutex_of(const tensai_device* device);

// One device of a backend, called with the host's types.
struct DeviceHandle {
  std::string backend;
  const tensai_device* table;
  std::filesystem::path library;
  size_t number = 0;                              // among its backend's
  bool is_remote = false;                         // another rank, whose table has no functions
  const tensai_pages_interface* pages = nullptr;  // if the host can reach its state

  // Such as "vulkan" for a backend's first device, and "vulkan:1" for its second.
  std::string label() const { return number == 0 ? backend : text(backend, ":", number); }
  bool is_gpu() const { return table->kind != TENSAI_DEVICE_PLAIN; }
  bool has_own_memory() const { return table->memory_bytes != 0; }
  // Whether what it holds takes this machine's RAM.
  bool is_in_ram() const { return !has_own_memory() || table->kind == TENSAI_DEVICE_SHARED_GPU; }
  bool claims(const Node& node) const;
  tensai_layout layout(const Node& node, const Operand& weight) const;
  size_t page_bytes(const Node& state) const;
  // For the calls in which a device can run out of its own memory.
  void check_loading(tensai_status status) const;
};

// The GPUs to take besides those of the backends that were named.
enum class GpuUse { none, discrete, hardware };

struct GpuChoice {
  GpuUse use = GpuUse::none;
  // What is wrong with a GPU whose backend was not named, or nothing. Needed unless `use` is none.
  std::function<std::string(const DeviceHandle&)> find_fault;
};

// A device that was left out of the order, or a backend that has none.
struct UnusedDevice {
  std::string name;
  std::string reason;  // follows the name in a sentence
  bool is_faulty = false;
};

// The registry's devices in order. A backend is opened only when those before it were not enough.
class DeviceOrder {
 public:
  DeviceOrder(Registry& registry, std::span<const std::string> named_backends, GpuChoice gpus = {});
  explicit DeviceOrder(std::deque<DeviceHandle> devices) : devices_(std::move(devices)) {}

  // Null past the last.
  const DeviceHandle* at(size_t index);
  // The devices with memory of their own that come before the first without.
  std::vector<const DeviceHandle*> accelerators();
  // Of the backends opened so far.
  const std::vector<UnusedDevice>& unused() const { return unused_; }

 private:
  void open_next();
  std::string objection_to(const DeviceHandle& device) const;

  Registry* registry_ = nullptr;
  std::vector<Plugin*> plugins_;
  size_t named_count_ = 0;
  GpuChoice gpus_;
  size_t opened_ = 0;
  std::deque<DeviceHandle> devices_;
  std::vector<UnusedDevice> unused_;
};

// Of an opened plugin of either kind.
std::vector<DeviceHandle> devices_of(const Plugin& plugin);

// The device for an opened family's own ops, if it has any.
std::optional<DeviceHandle> own_ops_device(const Plugin& family);

// Opens a backend and lists its devices. If it has none, the plugin gets the reason.
std::vector<DeviceHandle> open_devices(Registry& registry, Plugin& plugin);

}  // namespace tensai
