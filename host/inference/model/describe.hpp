// A model and its plan in words. No text ends with a newline.
#pragma once

#include <string>
#include <vector>

#include "host/core/engine/plan.hpp"
#include "host/inference/model/log.hpp"

namespace tensai {

// Such as "1.5 GiB".
std::string describe_bytes(size_t bytes);

// What the file says it is: path, name, architecture, container, size and types.
std::string describe_checkpoint(const Checkpoint& checkpoint);

// "discrete", "shared" or "software" for a GPU, "remote" for another rank, else "plain".
std::string kind_of(const DeviceHandle& device);

// The family, the precision, the context, the memory and the devices, then a line for each run of
// like layers.
std::string describe_plan(const Plan& plan);

// Tells the user of a GPU that failed its self-test, or that was asked for and got nothing.
void tell_of_unused_gpus(const Placement& placement, GpuUse wanted, const Log& log);

std::vector<std::string> backends_of(const PlacedLayer& layer, const Placement& placement);

}  // namespace tensai
