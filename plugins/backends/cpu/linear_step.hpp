#pragma once

#include <optional>
#include <vector>

#include "activations.hpp"
#include "experts.hpp"
#include "kernel.hpp"
#include "tensai/backend.hpp"

namespace tensai::cpu {

struct Matrix {
  const Kernel* kernel;
  const std::byte* panels;
  const float* bias;  // may be null
  uint32_t records;   // the buffer with the input, prepared for this kernel
};

// out = activation(first) * second + residual, where all but the first are optional.
struct Projection {
  Matrix first;
  Activation activation = nullptr;
  std::optional<Matrix> second;
  std::optional<Rows> residual;
  Rows out;  // for experts, a row for each choice
};

// The input of some projections: plain rows, or each expert's share of them.
struct LinearInput {
  Operand x;
  const GroupingStep* grouping = nullptr;

  // Has `step` put the rows into a kernel's records, and returns their buffer.
  uint32_t add_records(const Kernel& kernel, Program& program, RowStep& step) const;
};

// All projections of one input. A task is one panel times a block of rows, or an expert's rows.
class LinearStep final : public Step {
 public:
  explicit LinearStep(const LinearInput& input);

  void add(const Projection& projection);
  Work prepare(const Batch& batch) override;
  void run(const Batch& batch, size_t task, std::byte* scratch) override;

 private:
  Kind kind_;
  size_t width_;
  const GroupingStep* grouping_;
  std::vector<Projection> projections_;
  size_t panels_ = 0;
  size_t block_rows_ = 0;
  size_t kernel_scratch_bytes_ = 0;
};

}  // namespace tensai::cpu
