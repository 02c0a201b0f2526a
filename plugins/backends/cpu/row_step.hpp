#pragma once

#include <functional>
#include <vector>

#include "tensai/backend.hpp"

namespace tensai::cpu {

using RowFunction = std::function<void(const Batch& batch, size_t row)>;

// Ops that need nothing but their own row, run back to back while it is in the cache.
class RowStep final : public Step {
 public:
  explicit RowStep(Kind kind) : kind_(kind) {}

  Kind kind() const { return kind_; }
  void add(RowFunction function) { functions_.push_back(std::move(function)); }

  Work prepare(const Batch& batch) override {
    const size_t rows = row_count(batch, kind_);
    task_rows_ = std::clamp<size_t>(rows / batch.threads, 1, kMostTaskRows);
    return {divide_up(rows, task_rows_)};
  }

  void run(const Batch& batch, size_t task, std::byte* /*scratch*/) override {
    const size_t end = std::min(row_count(batch, kind_), (task + 1) * task_rows_);
    for (size_t row = task * task_rows_; row < end; ++row) {
      for (const RowFunction& function : functions_) function(batch, row);
    }
  }

 private:
  static constexpr size_t kMostTaskRows = 12;

  Kind kind_;
  std::vector<RowFunction> functions_;
  size_t task_rows_ = 1;
};

}  // namespace tensai::cpu
