#include "linear_step.hpp"

#include "read_ahead.hpp"

namespace tensai::cpu {
namespace {

// Every kernel's tile height divides this.
constexpr size_t kBlockUnit = 12;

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

// Does everything that follows the products, while their sums are still in the L1 cache.
class Epilogue final : public TileSink {
 public:
  Epilogue(const Batch& batch, const Projection& projection, size_t panel, Sums* first_sums,
           size_t first_row)
      : batch_(batch),
        projection_(projection),
        column_(panel * kPanelWidth),
        columns_(std::min(kPanelWidth, projection.out.size - column_)),
        first_bias_(bias_of(projection.first)),
        second_bias_(projection.second ? bias_of(*projection.second) : Sums{}),
        first_sums_(first_sums),
        first_row_(first_row) {}

  void approach(size_t first_row, size_t rows) const override {
    for (size_t row = first_row; row < first_row + rows; ++row) {
      prefetch(projection_.out(batch_, row) + column_, sizeof(Sums));
      if (projection_.residual)
        prefetch((*projection_.residual)(batch_, row) + column_, sizeof(Sums));
    }
  }

  void finish(size_t first_row, size_t rows, const Sums* last_sums) const override {
    Sums* results = first_sums_ + (first_row - first_row_);
    for (size_t row = 0; row < rows; ++row) {
      unrolled<kPanelVectors>([&](auto v) { results[row][v] += first_bias_[v]; });
    }
    if (projection_.activation != nullptr) {
      auto* values = reinterpret_cast<float*>(results);
      projection_.activation(values, rows * kPanelWidth, values);
    }
    for (size_t row = 0; row < rows; ++row) {
      float* out = projection_.out(batch_, first_row + row) + column_;
      const float* residual = projection_.residual
                                  ? (*projection_.residual)(batch_, first_row + row) + column_
                                  : nullptr;
      for_each_vector(columns_, [&](size_t i, auto lanes) {
        const size_t v = i / kLanes;
        F32 result = results[row][v];
        if (projection_.second) result *= last_sums[row][v] + second_bias_[v];
        if (residual != nullptr) result += load(residual + i, lanes);
        store(result, out + i, lanes);
      });
    }
  }

 private:
  Sums bias_of(const Matrix& matrix) const {
    return load_panel(matrix.bias == nullptr ? nullptr : matrix.bias + column_, columns_);
  }

  const Batch& batch_;
  const Projection& projection_;
  size_t column_;
  size_t columns_;
  Sums first_bias_;
  Sums second_bias_;
  Sums* first_sums_;
  size_t first_row_;
};

}  // namespace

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
  return {divide_up(rows, block_rows_) * panels_,
          kernel_scratch_bytes_ + 2 * block_rows_ * sizeof(Sums)};
}

void LinearStep::run(const Batch& batch, size_t task, std::byte* scratch) {
  const size_t rows = row_count(batch, kind_);
  const size_t first_row = task / panels_ * block_rows_;
  size_t panel = task % panels_;
  const Projection* projection = projections_.data();
  for (; panel >= panel_count(*projection); ++projection) panel -= panel_count(*projection);

  const auto multiply = [&](const Matrix& matrix, Sums* sums, const TileSink* sink) {
    const Kernel& kernel = *matrix.kernel;
    kernel.multiply({.panel = matrix.panels + panel * kernel.panel_bytes(width_),
                     .records = static_cast<const std::byte*>(batch.buffers[matrix.records]),
                     .order = kernel.order(rows, width_),
                     .first_row = first_row,
                     .end_row = std::min(rows, first_row + block_rows_),
                     .sums = sums,
                     .scratch = scratch,
                     .sink = sink});
  };
  auto* sums = reinterpret_cast<Sums*>(scratch + kernel_scratch_bytes_);
  const Epilogue epilogue(batch, *projection, panel, sums, first_row);
  multiply(projection->first, sums, projection->second ? nullptr : &epilogue);
  if (projection->second) multiply(*projection->second, sums + block_rows_, &epilogue);
}

}  // namespace tensai::cpu
