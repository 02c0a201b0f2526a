#pragma once

#include <optional>
#include <vector>

#include "activations.hpp"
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
  Rows out;
};

// All projections of one input. A task is one panel times a block of rows.
class LinearStep final : public Step {
 public:
  explicit LinearStep(const Operand& input) : kind_(input.kind), width_(input.size()) {}

  void add(const Projection& projection);
  Work prepare(const Batch& batch) override;
  void run(const Batch& batch, size_t task, std::byte* scratch) override;

 private:
  Kind kind_;
  size_t width_;
  std::vector<Projection> projections_;
  size_t panels_ = 0;
  size_t block_rows_ = 0;
  size_t kernel_scratch_bytes_ = 0;
};

}  // namespace tensai::cpu
