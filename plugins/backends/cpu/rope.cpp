#include "rope.hpp"

#include <cmath>

#include "vector.hpp"

namespace tensai::cpu {
namespace {

// For each rotated value its cosine, and then for each the signed sine that its partner gets. The
// first op that needs a table computes it, and all layers share it.
Rows rotation_table(const Node& node, RowContext context) {
  const Numbers& frequencies = node.numbers("frequencies");
  const auto magnitude = node.number("magnitude", 1.0F);
  const auto adjacent = node.number("adjacent_pairs", false);
  Numbers key = frequencies;
  const Kind kind = node.result.kind;
  key.insert(key.end(), {magnitude, adjacent ? 1.0 : 0.0, static_cast<double>(kind)});
  const Numbers axes = node.has("axes") ? node.numbers("axes") : Numbers();
  if (!axes.empty()) key.push_back(node.input("positions").id);
  key.insert(key.end(), axes.begin(), axes.end());
  key.push_back(static_cast<double>(axes.size()));
  const auto [entry, is_new] = context.rotations.try_emplace(key);
  Rows& table = entry->second;
  if (is_new) {
    table.size = 4 * frequencies.size();
    table.id = context.program.add_buffer([kind, size = table.size](const Batch& batch) {
      return row_count(batch, kind) * size * sizeof(float);
    });
    const RowView given = axes.empty() ? RowView() : context.step.uses(node.input("positions"));
    context.step.add([=](const RowTask& batch, size_t row) {
      const auto own = static_cast<float>(batch.positions[token_row(batch, kind, row)]);
      const size_t pairs = frequencies.size();
      float* cosines = table(batch, row);
      float* sines = cosines + 2 * pairs;
      for (size_t pair = 0; pair < pairs; ++pair) {
        // In f32, as the models were trained.
        const float position =
            axes.empty() ? own : given(batch, row)[static_cast<size_t>(axes[pair])];
        const float angle = position * static_cast<float>(frequencies[pair]);
        const size_t low = adjacent ? 2 * pair : pair;
        const size_t high = adjacent ? low + 1 : pair + pairs;
        cosines[low] = cosines[high] = magnitude * std::cos(angle);
        sines[high] = magnitude * std::sin(angle);
        sines[low] = -sines[high];
      }
    });
  }
  context.step.uses(table.id);
  return table;
}

[[gnu::flatten]] void rotate_head(const float* x, const float* table, size_t rotated, bool adjacent,
                                  float* out) {
  const auto turn = [&](size_t i, auto lanes, F32 partners) {
    const F32 along = load(x + i, lanes) * load(table + i, lanes);
    store(fma(partners, load(table + rotated + i, lanes), along), out + i, lanes);
  };
  if (adjacent) {
    for_each_vector(rotated,
                    [&](size_t i, auto lanes) { turn(i, lanes, exchange<1>(load(x + i, lanes))); });
    return;
  }
  const size_t half = rotated / 2;
  for_each_vector(half, [&](size_t i, auto lanes) {
    turn(i, lanes, load(x + half + i, lanes));
    turn(half + i, lanes, load(x + i, lanes));
  });
}

}  // namespace

RowFunction rope(const Node& node, RowContext context) {
  return [table = rotation_table(node, context), adjacent = node.number("adjacent_pairs", false),
          width = node.result.width(), x = context.step.uses(node.input("x")),
          out = context.step.uses(node.result)](const RowTask& batch, size_t row) {
    const size_t rotated = table.size / 2;
    for (size_t first = 0; first < x.size; first += width) {
      const float* head = x(batch, row) + first;
      float* result = out(batch, row) + first;
      rotate_head(head, table(batch, row), rotated, adjacent, result);
      std::copy(head + rotated, head + width, result + rotated);
    }
  };
}

}  // namespace tensai::cpu
