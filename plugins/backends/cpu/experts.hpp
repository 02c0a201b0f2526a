// Choosing experts, grouping rows by them, and adding up their results.
#pragma once

#include "row_ops.hpp"

namespace tensai::cpu {

RowFunction route(const Node& node, RowContext context);
RowFunction expert_sum(const Node& node, RowContext context);

// The rows that one matrix multiplies.
struct RowGroup {
  uint32_t matrix;
  uint32_t first;  // in the order of all groups
  uint32_t count;
};

// Sorts a batch's choices, numbered by row and then by rank, into a group for each expert.
class GroupingStep final : public Step {
 public:
  struct Groups {
    RowGroup* list;      // those with rows first
    uint32_t* members;   // the choices, in the order of all groups
    uint32_t* group_of;  // by choice: an index in `list`
    uint32_t* place_of;  // by choice: an index in its group
  };

  GroupingStep(const Operand& routes, size_t experts, Program& program);

  uint32_t buffer() const { return buffer_; }
  size_t choices_per_row() const { return routes_.size / 2; }
  size_t choices(const Batch& batch) const { return row_count(batch, kind_) * choices_per_row(); }
  size_t most_groups(const Batch& batch) const { return std::min(experts_, choices(batch)); }
  Groups groups(const Batch& batch) const;

  Work prepare(const Batch& batch) override {
    return {choices(batch) == 0 ? 0U : 1U, experts_ * sizeof(uint32_t)};
  }
  void run(const Batch& batch, size_t task, std::byte* scratch) override;

 private:
  Kind kind_;
  size_t experts_;
  Rows routes_;
  uint32_t buffer_;
};

}  // namespace tensai::cpu
