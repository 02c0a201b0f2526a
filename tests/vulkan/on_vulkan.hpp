#pragma once

#include "tests/runtime/models.hpp"

namespace tensai::test {

inline DeviceHandle first_device_of(const std::string& backend) {
  return *DeviceOrder(built_plugins(), {&backend, 1}).at(0);
}

// The fixture's model with at most `gpu_layers` on the Vulkan device, and the rest on cpu-generic.
inline PlanOptions on_vulkan(PlanOptions options, size_t gpu_layers = SIZE_MAX) {
  options.backends = {"vulkan"};
  options.place.gpu_layers = gpu_layers;
  return options;
}

}  // namespace tensai::test
