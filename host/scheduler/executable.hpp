#pragma once

#include <memory>

#include "host/scheduler/arena.hpp"
#include "host/scheduler/packed_weights.hpp"
#include "host/scheduler/states.hpp"

namespace tensai {

// A placed graph, compiled: every device's steps in one list, run in one parallel region.
class Executable {
 public:
  // The weights and states must outlive it.
  Executable(const Graph& graph, const Placement& placement, const PackedWeights& weights,
             const States& states);

  // The output's rows, valid until the next run. Fills in the batch's threads and buffers.
  std::span<float> run(tensai_batch batch, ThreadPool& pool);
  // Of the output or an exposed value, after a run.
  std::span<float> rows_of(const Operand& value) const;

 private:
  Arena arena_;
  std::vector<std::shared_ptr<void>> programs_;
  std::vector<tensai_step> steps_;
  std::vector<uint32_t> task_counts_;
  Operand output_;
  tensai_batch last_batch_{};  // only its counts and buffers stay valid
};

// The table behind TENSAI_COMPILER_ID.
const tensai_compiler_interface& compiler_service();

}  // namespace tensai
