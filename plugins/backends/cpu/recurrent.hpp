// The ops that carry a state from token to token.
#pragma once

#include "paged_state.hpp"
#include "row_ops.hpp"

namespace tensai::cpu {

size_t recurrent_page_bytes(const Node& state);

// Reads the rows before its own, so they must come from an earlier step.
RowFunction causal_conv(const Node& node, RowContext context);

// A task carries a strip of one head's value columns through a sequence's rows: the columns are
// independent, and a strip stays in the L1 cache.
class DeltaStep final : public Step {
 public:
  DeltaStep(const Node& node, Program& program);

  Work prepare(const Batch& batch) override;
  void run(const Batch& batch, size_t task, std::byte* scratch) override;

 private:
  BoundState<PagedState> state_;
  size_t heads_;
  size_t key_heads_;
  size_t key_dim_;
  size_t value_dim_;
  bool tiled_;
  Rows queries_;
  Rows keys_;
  Rows values_;
  Rows log_decay_;
  Rows beta_;
  Rows out_;
};

}  // namespace tensai::cpu
