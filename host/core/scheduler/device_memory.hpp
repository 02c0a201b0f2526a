// What a model needs of a device's own memory, and what the process's other models have left of it.
#pragma once

#include <memory>

#include "host/core/scheduler/devices.hpp"

namespace tensai {

// A device could not load its layers. It may manage fewer.
class DeviceFull : public Error {
 public:
  using Error::Error;
};

// What one sequence needs besides the weights.
struct Demand {
  size_t context;
  size_t chunk_rows;

  // A long context counts only in part, since few sequences fill it.
  size_t pages(const Node& state) const;
  // In a step of a whole chunk.
  size_t result_bytes(const Node& node) const;
};

// The bytes count as taken for as long as the result lives. Any thread.
std::shared_ptr<const size_t> reserve(const DeviceHandle& device, size_t bytes);
size_t free_bytes(const DeviceHandle& device);

}  // namespace tensai
