#pragma once

#include <set>

#include "host/core/scheduler/devices.hpp"
#include "host/core/scheduler/thread_pool.hpp"
#include "host/workbench/conformance/oracle.hpp"
#include "host/workbench/conformance/sketch.hpp"

namespace tensai::conformance {

struct Expectation {
  size_t rows;   // the tokens are 0 to rows - 1
  double share;  // of `scale`, by which a value may be off
  std::string label;
  Precision precision = Precision::native;
  oracle::Scale scale = oracle::Scale::overall;
  size_t second_segment = SIZE_MAX;
};

// Runs sketches with each node that a device claims on that device, and the rest on another.
class Trial {
 public:
  Trial(DeviceHandle device, DeviceHandle other)
      : device_(std::move(device)), other_(std::move(other)) {}

  // Fails unless the sketch gives these values in one step, in many, and beside another sequence
  // after a rewind and a fork; or if the device would claim what it cannot know. Does nothing if
  // the device claims no node.
  void expect(Sketch& sketch, const Sketch::Describe& describe, const oracle::Doubles& expected,
              const Expectation& terms);

  // The share by which a product of exact operands may be off. A GPU's matrix units take f16.
  double matmul_share(const Encoding& weights) const {
    return device_.is_gpu() && weights.name != "F32" && weights.name != "F16" ? 3e-3 : 2e-5;
  }

  // The same for attention to 16-bit state, where those units round the queries and weights too.
  double half_state_share() const { return device_.is_gpu() ? 1e-2 : 5e-3; }

  // Those that the device has run.
  const std::set<std::string>& ops() const { return ops_; }

 private:
  void check_claim(const Node& node) const;

  DeviceHandle device_;
  DeviceHandle other_;
  ThreadPool pool_{2};
  std::set<std::string> ops_;
};

}  // namespace tensai::conformance
