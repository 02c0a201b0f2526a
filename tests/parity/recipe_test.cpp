// A weight's rows against indexing its tensors one value at a time.
#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "host/core/graph/weight.hpp"

namespace tensai::test {
namespace {

size_t from_to(size_t low, size_t high) {
  return *rc::gen::resize(100, rc::gen::inRange(low, high + 1));
}

// A selection along an axis, with the size of the axis and the indices that it keeps.
struct Axis {
  Selection selection;
  size_t size = 0;
  std::vector<size_t> kept;
};

Axis any_axis() {
  const size_t period = from_to(1, 4);
  const size_t run = from_to(1, period);
  const size_t first = from_to(0, period - run);
  Axis axis{{first, run, period}, period * from_to(1, 3)};
  for (size_t index = 0; index < axis.size; ++index) {
    if (index % period >= first && index % period < first + run) axis.kept.push_back(index);
  }
  return axis;
}

TEST(Recipe, AnyRowsOfAnyPartOfAnyStack) {
  EXPECT_TRUE(rc::check([](bool transposed, bool separate) {
    const Axis rows = any_axis();
    const Axis columns = any_axis();
    const size_t matrices = from_to(1, 3);
    const size_t matrix_size = rows.size * columns.size;
    std::vector<float> values(matrices * matrix_size);
    std::iota(values.begin(), values.end(), 0.0F);

    const Encoding* floats = find_encoding("F32");
    const size_t tensor_size = separate ? matrix_size : values.size();
    std::vector<Tensor> tensors;
    for (size_t first = 0; first < values.size(); first += tensor_size) {
      tensors.push_back({floats, {}, std::as_bytes(std::span(values).subspan(first, tensor_size))});
    }
    Weight weight{.shape = {matrices, rows.kept.size(), columns.kept.size()},
                  .encoding = floats,
                  .source = tensors.data(),
                  .transposed = transposed,
                  .kept_rows = rows.selection,
                  .kept_columns = columns.selection};
    if (separate) {
      for (const Tensor& tensor : tensors) weight.stack.push_back(&tensor);
    }

    const size_t first = from_to(0, weight.row_count() - 1);
    const size_t count = from_to(1, weight.row_count() - first);
    std::vector<float> expected;
    for (size_t index = first; index < first + count; ++index) {
      const size_t row = rows.kept[index % rows.kept.size()];
      for (const size_t column : columns.kept) {
        const size_t inner = transposed ? column * rows.size + row : row * columns.size + column;
        expected.push_back(values[index / rows.kept.size() * matrix_size + inner]);
      }
    }
    std::vector<std::byte> scratch;
    RC_ASSERT(
        std::ranges::equal(weight.rows(first, count, scratch), std::as_bytes(std::span(expected))));
  }));
}

}  // namespace
}  // namespace tensai::test
