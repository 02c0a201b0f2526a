#include "linear_step.hpp"

#include "read_ahead.hpp"

namespace tensai::cpu {
namespace {

// Every kernel's tile height divides this.
constexpr size_t kBlockUnit = 24;

size_t panel_count(const Projection& projection) {
  return divide_up(projection.out.size, kPanelWidth);
}

Sums load_panel(const float* from, size_t columns) {
  Sums values{};
  if (from == nullptr) return values;
  for_each_vector(columns,
                  [&](size_t i, auto lanes) { values[i / kLanes] = load(from + i, lanes); });
  return values;
}

// The rows of one task.
struct Share {
  RowGroup group;
  const uint32_t* members;  // the result's row for each of the group's; null if they are the same
  size_t first_row;
  size_t end_row;
};

// Does everything that follows the products, while their sums are still in the L1 cache.
class Epilogue final : public TileSink {
 public:
  Epilogue(const Batch& batch, const Projection& projection, const Share& share, size_t panel,
           Sums* first_sums)
      : projection_(projection),
        share_(share),
        column_(panel * kPanelWidth),
        columns_(std::min(kPanelWidth, projection.out.size - column_)),
        first_bias_(bias_of(projection.first)),
        second_bias_(projection.second ? bias_of(*projection.second) : Sums{}),
        first_sums_(first_sums),
        stride_(projection.out.size),
        out_(projection.out(batch, 0) + column_),
        residual_(projection.residual ? (*projection.residual)(batch, 0) + column_ : nullptr) {}

  [[gnu::flatten]] void approach(size_t first_row, size_t rows) const override {
    for (size_t row = first_row; row < first_row + rows; ++row) {
      prefetch(out_ + offset_of(row), sizeof(Sums));
      if (residual_ != nullptr) prefetch(residual_ + offset_of(row), sizeof(Sums));
    }
  }

  [[gnu::flatten]] void finish(size_t first_row, size_t rows,
                               const Sums* last_sums) const override {
    Sums* results = first_sums_ + (first_row - share_.first_row);
    if (projection_.first.bias != nullptr) {
      for (size_t row = 0; row < rows; ++row) {
        repeat<kPanelVectors>([&](size_t v) { results[row][v] += first_bias_[v]; });
      }
    }
    if (projection_.activation != nullptr) {
      auto* values = reinterpret_cast<float*>(results);
      projection_.activation(values, rows * kPanelWidth, values);
    }
    // The constant lets a whole panel's loop unroll.
    if (columns_ == kPanelWidth) {
      write(first_row, rows, Index<kPanelWidth>{}, results, last_sums);
    } else {
      write(first_row, rows, columns_, results, last_sums);
    }
  }

 private:
  Sums bias_of(const Matrix& matrix) const {
    const size_t offset = share_.group.matrix * projection_.out.size + column_;
    return load_panel(matrix.bias == nullptr ? nullptr : matrix.bias + offset, columns_);
  }

  size_t offset_of(size_t row) const {
    return (share_.members == nullptr ? row : share_.members[row]) * stride_;
  }

  void write(size_t first_row, size_t rows, auto columns, const Sums* results,
             const Sums* last_sums) const {
    const bool gated = projection_.second.has_value();
    const float* residual = residual_;
    float* out = out_;
    for (size_t row = 0; row < rows; ++row) {
      const size_t offset = offset_of(first_row + row);
      for_each_vector(columns, [&](size_t i, auto lanes) {
        const size_t v = i / kLanes;
        F32 result = results[row][v];
        if (gated) result *= last_sums[row][v] + second_bias_[v];
        if (residual != nullptr) result += load(residual + offset + i, lanes);
        store(result, out + offset + i, lanes);
      });
    }
  }

  const Projection& projection_;
  const Share& share_;
  size_t column_;
  size_t columns_;
  Sums first_bias_;
  Sums second_bias_;
  Sums* first_sums_;
  size_t stride_;
  float* out_;
  const float* residual_;
};

}  // namespace

uint32_t LinearInput::add_records(const Kernel& kernel, Program& program, RowStep& step) const {
  const size_t width = grouping == nullptr ? x.size() : x.width();
  const size_t choices = grouping == nullptr ? 1 : grouping->choices_per_row();
  const size_t row_bytes = kernel.row_bytes(width);
  const uint32_t buffer = program.add_buffer([=, kind = x.kind](const Batch& batch) {
    return row_count(batch, kind) * choices * row_bytes;
  });
  step.uses(buffer);
  if (grouping != nullptr) step.uses(grouping->buffer());
  step.add([=, &kernel, grouping = grouping, kind = x.kind, rows = step.uses(x)](
               const RowTask& batch, size_t row) {
    auto* records = static_cast<std::byte*>(batch.buffers[buffer]);
    if (grouping == nullptr) {
      kernel.prepare(rows(batch, row), width, row, kernel.order(row_count(batch, kind), width),
                     records);
      return;
    }
    const auto groups = grouping->groups(batch);
    for (size_t rank = 0; rank < choices; ++rank) {
      const size_t choice = row * choices + rank;
      const RowGroup& group = groups.list[groups.group_of[choice]];
      kernel.prepare(rows(batch, row) + rank * width % rows.size, width, groups.place_of[choice],
                     kernel.order(group.count, width), records + group.first * row_bytes);
    }
  });
  return buffer;
}

LinearStep::LinearStep(const LinearInput& input)
    : kind_(input.x.kind),
      width_(input.grouping == nullptr ? input.x.size() : input.x.width()),
      grouping_(input.grouping) {
  if (grouping_ != nullptr) uses(grouping_->buffer());
}

void LinearStep::add(const Projection& projection) {
  projections_.push_back(projection);
  panels_ += panel_count(projection);
  uses(projection.out.id);
  if (projection.residual) uses(projection.residual->id);
  for (const Matrix& matrix : {projection.first, projection.second.value_or(projection.first)}) {
    uses(matrix.records);
    kernel_scratch_bytes_ = std::max(kernel_scratch_bytes_, matrix.kernel->scratch_bytes);
  }
}

Work LinearStep::prepare(const Batch& batch) {
  constexpr size_t kTasksPerThread = 8;
  constexpr size_t kFewestRows = 48;
  constexpr size_t kMostRows = 768;
  const size_t rows = row_count(batch, kind_);
  if (rows == 0) return {};
  // Each block of rows reads the weights again, so there are only as many as keep threads busy.
  const size_t wanted =
      std::min(divide_up(kTasksPerThread * batch.threads, panels_), rows / kFewestRows);
  block_rows_ = round_up(divide_up(rows, std::max(wanted, divide_up(rows, kMostRows))), kBlockUnit);
  if (grouping_ != nullptr) block_rows_ = rows;
  const size_t shares =
      grouping_ != nullptr ? grouping_->most_groups(batch) : divide_up(rows, block_rows_);
  return {shares * panels_, kernel_scratch_bytes_ + 2 * block_rows_ * sizeof(Sums)};
}

void LinearStep::run(const Batch& batch, size_t task, std::byte* scratch) {
  Share share{};
  if (grouping_ != nullptr) {
    const auto groups = grouping_->groups(batch);
    const RowGroup& group = groups.list[task / panels_];
    if (group.count == 0) return;
    share = {group, groups.members + group.first, 0, group.count};
  } else {
    const size_t rows = row_count(batch, kind_);
    const size_t first_row = task / panels_ * block_rows_;
    share = {{.count = static_cast<uint32_t>(rows)},
             nullptr,
             first_row,
             std::min(rows, first_row + block_rows_)};
  }
  size_t panel = task % panels_;
  const Projection* projection = projections_.data();
  for (; panel >= panel_count(*projection); ++projection) panel -= panel_count(*projection);

  const auto multiply = [&](const Matrix& matrix, Sums* sums, const TileSink* sink) {
    const Kernel& kernel = *matrix.kernel;
    const size_t index = share.group.matrix * panel_count(*projection) + panel;
    const auto* records = static_cast<const std::byte*>(batch.buffers[matrix.records]);
    kernel.multiply({.panel = matrix.panels + index * kernel.panel_bytes(width_),
                     .records = records + share.group.first * kernel.row_bytes(width_),
                     .order = kernel.order(share.group.count, width_),
                     .first_row = share.first_row,
                     .end_row = share.end_row,
                     .sums = sums,
                     .scratch = scratch,
                     .sink = sink});
  };
  auto* sums = reinterpret_cast<Sums*>(scratch + kernel_scratch_bytes_);
  const Epilogue epilogue(batch, *projection, share, panel, sums);
  multiply(projection->first, sums, projection->second ? nullptr : &epilogue);
  if (projection->second) multiply(*projection->second, sums + block_rows_, &epilogue);
}

}  // namespace tensai::cpu
