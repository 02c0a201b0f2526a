#pragma once

#include <functional>
#include <map>
#include <vector>

#include "tensai/backend.hpp"

namespace tensai::cpu {

struct RowTask : Batch {
  size_t own_row;
};

using RowFunction = std::function<void(const RowTask& batch, size_t row)>;

// An activation that no other step sees needs one row for each task, which stays in the cache.
struct RowView : Rows {
  const bool* is_private = nullptr;

  float* operator()(const RowTask& batch, size_t row) const {
    return Rows::operator()(batch, *is_private ? batch.own_row : row);
  }
};

// Ops that need nothing but their own row, run back to back while it is in the cache.
class RowStep final : public Step {
 public:
  explicit RowStep(Kind kind) : kind_(kind) {}

  Kind kind() const { return kind_; }
  void add(RowFunction function) { functions_.push_back(std::move(function)); }

  using Step::uses;
  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): a row may be private here
  RowView uses(const Operand& activation) {
    return {Step::uses(activation), &private_[activation.id]};
  }
  void keep_private(uint32_t activation) { private_[activation] = true; }

  Work prepare(const Batch& batch) override {
    const size_t rows = row_count(batch, kind_);
    task_rows_ = std::clamp<size_t>(rows / batch.threads, 1, kMostTaskRows);
    return {divide_up(rows, task_rows_)};
  }

  void run(const Batch& batch, size_t task, std::byte* /*scratch*/) override {
    const RowTask own{batch, task * task_rows_};
    const size_t end = std::min(row_count(batch, kind_), (task + 1) * task_rows_);
    for (size_t row = own.own_row; row < end; ++row) {
      for (const RowFunction& function : functions_) function(own, row);
    }
  }

 private:
  static constexpr size_t kMostTaskRows = 12;

  Kind kind_;
  std::vector<RowFunction> functions_;
  std::map<uint32_t, bool> private_;
  size_t task_rows_ = 1;
};

}  // namespace tensai::cpu
