#pragma once

#include <memory>
#include <set>

#include "host/core/scheduler/arena.hpp"
#include "host/core/scheduler/batch_arrays.hpp"
#include "host/core/scheduler/packed_weights.hpp"
#include "host/core/scheduler/states.hpp"
#include "host/core/support/wire.hpp"

namespace tensai {

// A placed graph, or a range of it, compiled: every device's steps in one list, run in one parallel
// region.
class Executable {
 public:
  // The weights and states must outlive it.
  Executable(const Graph& graph, const Placement& placement, const PackedWeights& weights,
             const States& states, NodeRange range = {});

  // `arriving` is what the range before this one wrote. The first takes the inputs from `arrays`.
  void run(const BatchArrays& arrays, ThreadPool& pool, WireReader* arriving = nullptr);
  // After a run: the values that are needed past the range's end.
  void write_leaving(WireWriter& leaving) const;
  // Of the output or an exposed value, from a run until the next.
  std::span<float> rows_of(const Operand& value) const;

 private:
  Arena arena_;
  std::vector<std::shared_ptr<void>> programs_;
  // Of the devices with memory of their own, which run one model's step at a time. The order of
  // addresses is the same for every model, so two cannot wait for each other.
  std::set<std::mutex*> device_mutexes_;
  std::vector<tensai_step> steps_;
  std::vector<uint32_t> task_counts_;
  uint32_t output_id_;
  std::vector<Operand> arriving_;
  std::vector<Operand> leaving_;
  tensai_batch last_batch_{};  // only its counts and buffers stay valid
};

// The table behind TENSAI_COMPILER_ID.
const tensai_compiler_interface& compiler_service();

}  // namespace tensai
