#pragma once

#include "host/core/scheduler/devices.hpp"
#include "host/core/scheduler/pack_cache.hpp"

namespace tensai::conformance {

// Runs a small built-in model on a GPU and on cpu-generic, and says what is wrong, or nothing. The
// comparison is remembered until the device's name, its revision or its backend's library changes.
std::string self_test(const DeviceHandle& gpu, Registry& registry, const PackCacheOptions& cache);

}  // namespace tensai::conformance
