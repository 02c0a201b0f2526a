#include "host/workbench/evaluate/collect.hpp"

#include <cfloat>

#include "host/core/graph/spreading.hpp"
#include "host/core/support/fail.hpp"
#include "host/workbench/quantize/conversion.hpp"

namespace tensai {
namespace {

// All layers' inputs are held at once, so this bounds the memory.
constexpr size_t kTappedRowsAtOnce = 128;

// A product whose input is summed.
struct Tap {
  const Node* node;
  InputSums* sums;
  bool is_spread;
};

void add_row(std::span<const float> row, size_t matrix, InputSums& sums) {
  ++sums.counts.at(matrix);
  double* squares = &sums.squares[matrix * row.size()];
  for (size_t i = 0; i < row.size(); ++i) squares[i] += row[i] * row[i];
}

void add_step(const Engine& engine, const Tap& tap) {
  const size_t width = tap.sums->width();
  const Operand& input = tap.node->input("x");
  std::span<const float> rows = engine.exposed(input);
  // A file's weights are not rotated, and the rotation is its own inverse.
  std::vector<float> restored;
  if (tap.is_spread) {
    restored.assign(rows.begin(), rows.end());
    spread_row(restored);
    rows = restored;
  }
  if (!tap.node->has("routes")) {
    for (size_t first = 0; first < rows.size(); first += width) {
      add_row(rows.subspan(first, width), 0, *tap.sums);
    }
    return;
  }
  // A token's routes are its experts' numbers, then their weights. They share a row or have one
  // each.
  const size_t chosen = tap.node->input("routes").width();
  const std::span<const float> routes = engine.exposed(tap.node->input("routes"));
  for (size_t token = 0; token < rows.size() / input.size(); ++token) {
    for (size_t slot = 0; slot < chosen; ++slot) {
      add_row(rows.subspan(token * input.size() + slot * width % input.size(), width),
              static_cast<size_t>(routes[2 * token * chosen + slot]), *tap.sums);
    }
  }
}

// The parts of a fused tensor have one input, which counts once.
std::vector<Tap> make_taps(const Graph& graph, ImportanceMatrix& matrix) {
  std::vector<Tap> taps;
  for (const Node& node : graph.nodes) {
    if (!is_matmul(node)) continue;
    const Weight& weight = graph.weights.at(node.input("weight").id);
    if (!layer_of(weight.gguf_name) || matrix.sums.contains(weight.gguf_name)) continue;
    const size_t matrices = weight.row_count() / weight.height();
    InputSums& sums = matrix.sums[weight.gguf_name];
    sums.squares.resize(matrices * weight.width());
    sums.counts.resize(matrices);
    taps.push_back({&node, &sums, weight.spread});
  }
  return taps;
}

void reorder_for_gguf(const SourceModel& model, ImportanceMatrix& matrix) {
  for (const SourceTensor& tensor : model.tensors) {
    const auto found = matrix.sums.find(tensor.name());
    if (found == matrix.sums.end()) continue;
    const std::vector<double> measured = found->second.squares;
    const size_t width = found->second.width();
    for (size_t i = 0; i < measured.size(); ++i) {
      found->second.squares[i] =
          measured[i - i % width + tensor.column_order.source_index(i % width)];
    }
  }
}

}  // namespace

ImportanceMatrix collect_importance(OpenedModel& model, const Chunks& chunks,
                                    std::span<const std::filesystem::path> plugin_folders,
                                    const std::function<void(size_t)>& progress) {
  Engine& engine = model.engine();
  const Graph& graph = engine.plan().graph;
  ImportanceMatrix matrix{.chunk_length = chunks.length};
  const std::vector<Tap> taps = make_taps(graph, matrix);
  const auto tasks = static_cast<uint32_t>(taps.size());
  const size_t step =
      graph.causal ? std::min(engine.chunk_rows(), kTappedRowsAtOnce) : chunks.length;
  while (matrix.chunks < chunks.count()) {
    Sequence sequence = engine.start();
    for (auto rest = chunks[matrix.chunks++]; !rest.empty();) {
      const size_t rows = std::min(step, rest.size());
      engine.step({&sequence, rest.first(rows), rows});
      engine.pool().run({&tasks, 1},
                        [&](size_t, size_t tap, size_t) { add_step(engine, taps[tap]); });
      rest = rest.subspan(rows);
    }
    for (const auto& [name, sums] : matrix.sums) {
      if (std::reduce(sums.squares.begin(), sums.squares.end()) <= FLT_MAX) continue;
      fail("{}: the input of {} is not finite in chunk {}: the weights are damaged",
           model.checkpoint().path().string(), name, matrix.chunks);
    }
    progress(matrix.chunks);
  }
  if (model.checkpoint().container() != Container::gguf) {
    reorder_for_gguf(Conversion(model.checkpoint(), plugin_folders).tensors(), matrix);
  }
  return matrix;
}

}  // namespace tensai
