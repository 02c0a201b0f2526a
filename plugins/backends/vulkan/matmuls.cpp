// Matrix products, with the norm before them and the activation, gate and residual after them.
#include <bit>

#include "lowering.hpp"
#include "packing.hpp"

namespace tensai::vulkan {
namespace {

// Up to here, reading the weights once for every four rows is cheaper than a mostly empty tile.
constexpr size_t kMostVectorRows = 12;
// With fewer workgroups than this, smaller tiles keep more of a large GPU busy.
constexpr size_t kEnoughTiles = 128;
// The shared memory for a tile of 128 rows. The others fit in 32 KiB.
constexpr size_t kWideTileBytes = 40 << 10;

bool is_halves(uint32_t form) { return form == kHalves || form == kTwoHalves; }

// The matmuls of one dispatch, and what is done with their sums.
struct Matmuls {
  std::vector<const Node*> linears;
  std::vector<const Node*> results;
  bool gated = false;
  uint32_t activation = kIdentity;
  Combination combination;

  bool is_plain() const { return results[0] == linears[0]; }
};

// Equal for matmuls that one dispatch can take.
auto sibling_key(const Node& linear) {
  return std::tuple(linear.input("x").id, linear.has("routes") ? linear.input("routes").id : 0,
                    linear.op, linear.input("weight").encoding, linear.input("weight").width(),
                    linear.has("routes") ? linear.input("weight").shape[0] : 0);
}

Matmuls fuse(Lowering& lowering, const Node& linear) {
  const FusedMatmul fused = fuse_matmul(
      lowering.wiring.graph, linear,
      [&](const Node& partner) {
        return sibling_key(partner) == sibling_key(linear) && !lowering.done.contains(&partner);
      },
      [&](const Node& binary, const Operand&) { return !lowering.done.contains(&binary); });
  lowering.done.insert(fused.nodes.begin(), fused.nodes.end());
  Matmuls matmuls{{&linear}, {fused.nodes.back()}, fused.partner != nullptr};
  if (matmuls.gated) matmuls.linears.push_back(fused.partner);
  if (fused.activation != nullptr) matmuls.activation = activation_number(*fused.activation);
  if (fused.combination != nullptr)
    matmuls.combination =
        combination_with(*fused.combination, other_input(*fused.combination, *fused.operand));
  return matmuls;
}

// The norm that makes a matmul's input, if nothing but matmuls needs its result.
const Node* absorb_norm(Lowering& lowering, const Operand& x) {
  const Node* norm = lowering.producer(x);
  if (!is_plain_norm(norm, x.width())) return nullptr;
  const bool feeds_only_matmuls =
      std::ranges::all_of(lowering.wiring.graph.readers(x), [&](const Node* reader) {
        return reader != nullptr && is_matmul(*reader) && reader->input("x").id == x.id &&
               reader->input("x").width() == x.width();
      });
  if (!feeds_only_matmuls) return nullptr;
  lowering.done.insert(norm);
  return norm;
}

class MatmulLaunch {
 public:
  MatmulLaunch(Lowering& lowering, const Matmuls& matmuls)
      : lowering_(lowering),
        matmuls_(matmuls),
        first_(*matmuls.linears[0]),
        packing_(*find_packing(first_.input("weight").encoding)) {
    const Operand& x = first_.input("x");
    const Node* norm = absorb_norm(lowering, x);
    x_ = lowering.slot(norm != nullptr ? norm->input("x") : x);
    const uint32_t choices = first_.has("routes") ? narrow(first_.result.shape[0]) : 1;
    parameters_ = {.table = lowering.table_address(first_),
                   .gain = norm != nullptr ? lowering.address(*norm, "weight") : 0,
                   .epsilon = norm != nullptr ? norm->number("epsilon", 0.0F) : -1,
                   .width = narrow(x.width()),
                   .rows = narrow(lowering.rows(x) * choices),
                   .experts = first_.has("routes") ? narrow(first_.input("weight").shape[0]) : 0,
                   .choices = choices,
                   .rows_an_input = x.shape.size() == 1 ? choices : 1};
  }

  void add() {
    // Experts seldom share a tile until there are a few rows for each.
    const size_t limit = routed() ? size_t{2} * parameters_.experts : kMostVectorRows;
    Launch launch = parameters_.rows <= limit ? on_vectors() : on_tiles();
    launch.reads[1] = lowering_.slot_or(matmuls_.combination.operand, launch.reads[0]);
    for (const Node* last : matmuls_.results) launch.writes.push_back(lowering_.slot(last->result));
    launch.writes.resize(kMostWrites, launch.writes[0]);
    size_t outputs = 0;
    for (const Node* linear : matmuls_.linears) outputs += linear->result.width();
    launch.matmuls = 1.0 * parameters_.rows * parameters_.width * narrow(outputs);
    launch.detail =
        text(" ", first_.input("weight").encoding, " ", outputs, "x", parameters_.width);
    lowering_.schedule.launch(std::move(launch), parameters_);
  }

 private:
  bool routed() const { return parameters_.experts != 0; }
  Slot routes() { return lowering_.slot(first_.input("routes")); }

  // Numbers the tiles of `height` matrix rows, and returns their count.
  size_t number_tiles(size_t height) {
    size_t tiles = 0;
    for (MatrixPart& part : parameters_.parts) part.first_tile = UINT32_MAX;
    for (size_t index = 0; index < matmuls_.linears.size(); ++index) {
      const Node& linear = *matmuls_.linears[index];
      const bool has_tiles = index < matmuls_.results.size();
      parameters_.parts[index] = {lowering_.address(linear, "weight"),
                                  lowering_.address(linear, "bias"), narrow(linear.result.width()),
                                  has_tiles ? narrow(tiles) : UINT32_MAX};
      if (has_tiles)
        tiles += divide_up(linear.result.width(), matmuls_.gated ? height / 2 : height);
    }
    return tiles;
  }

  uint32_t is_ragged() const { return parameters_.width % 4 != 0 ? 1 : 0; }

  std::vector<uint32_t> constants(uint32_t form, uint32_t ragged,
                                  std::initializer_list<uint32_t> shaders_own) const {
    const auto format =
        std::bit_cast<std::array<uint32_t, sizeof(PackedFormat) / 4>>(packing_.format);
    std::vector<uint32_t> all = {form, ragged};
    all.insert(all.end(), format.begin(), format.end());
    all.insert(all.end(), {matmuls_.gated, matmuls_.activation, matmuls_.combination.how});
    all.insert(all.end(), shaders_own);
    return all;
  }

  Launch on_vectors() {
    const bool bytes = packing_.quantized() && lowering_.adapter.integer_dot;
    const uint32_t rows = routed() || parameters_.rows == 1 ? 1 : 4;
    return {{bytes ? "dot_vector_matmul" : "vector_matmul", parameters_.width < 2048 ? 128U : 256U,
             constants(bytes ? kBytes : kFloats, is_ragged(), {rows})},
            {x_, x_, routed() ? routes() : x_},
            {},
            {divide_up(parameters_.rows, rows), number_tiles(size_t{2} * kPanelRows), 1}};
  }

  // As on the CPU, F16 and F32 weights meet activations of f32's precision.
  uint32_t tile_form() const {
    const uint32_t content = packing_.format.content;
    if (lowering_.adapter.matrix && content != kF32Weights)
      return content == kF16Weights ? kTwoHalves : kHalves;
    return packing_.quantized() && lowering_.adapter.integer_dot ? kBytes : kFloats;
  }

  // Returns the slot of the rows. That of their factors is the next.
  Slot prepare_rows(uint32_t form) {
    const Numbers key = {1.0 * first_.input("x").id, 1.0 * parameters_.width, 1.0 * form};
    return lowering_.once("prepared rows", key, [&] {
      const size_t rows = parameters_.rows / parameters_.rows_an_input;
      const size_t units = round_up(divide_up(parameters_.width, kUnitSize), 2);
      const size_t unit_bytes = form == kBytes ? 48 : form == kHalves ? 64 : 128;
      const Slot prepared = lowering_.schedule.add({rows * units * unit_bytes});
      const Slot factors = lowering_.schedule.add({rows * sizeof(float)});
      lowering_.schedule.launch(
          {{"prepare_rows", 256, {form, is_ragged()}}, {x_}, {prepared, factors}, {rows, 1, 1}},
          parameters_);
      return prepared;
    });
  }

  size_t row_tiles(size_t rows) const {
    return routed() ? parameters_.rows / rows + parameters_.experts
                    : divide_up(parameters_.rows, rows);
  }

  Slot group_experts(uint32_t rows) {
    const Numbers key = {1.0 * routes(), 1.0 * parameters_.experts, 1.0 * rows};
    return lowering_.once("groups", key, [&] {
      const Slot groups = lowering_.schedule.add({(3 * row_tiles(rows) + parameters_.rows) * 4});
      lowering_.schedule.launch(
          {{"group_experts", 256}, {routes()}, {groups}, {1, 1, 1}},
          GroupParameters{parameters_.rows, parameters_.choices, parameters_.experts, rows,
                          narrow(row_tiles(rows))});
      return groups;
    });
  }

  struct TileSize {
    uint32_t height;  // in matrix rows; the shader has twice as many threads
    uint32_t rows;
  };

  // The largest that the rows fill and that still gives enough workgroups.
  TileSize tile_size(uint32_t form) {
    const size_t rows_a_matrix = parameters_.rows / std::max(parameters_.experts, 1U);
    const auto suits = [&](uint32_t rows) {
      return 2 * rows_a_matrix > rows && number_tiles(128) * row_tiles(rows) >= kEnoughTiles;
    };
    const size_t shared_bytes = lowering_.adapter.properties.limits.maxComputeSharedMemorySize;
    if (is_halves(form) && shared_bytes >= kWideTileBytes && suits(128)) return {128, 128};
    return suits(64) ? TileSize{128, 64} : TileSize{64, 32};
  }

  Launch on_tiles() {
    const uint32_t form = tile_form();
    const auto [height, rows] = tile_size(form);
    const MatrixShape& matrix = lowering_.adapter.matrix;
    const Slot prepared = prepare_rows(form);
    const char* shader = is_halves(form)  ? "matrix_tile_matmul"
                         : form == kBytes ? "dot_tile_matmul"
                                          : "tile_matmul";
    return {{shader, 2 * height, constants(form, 0, {rows, matrix.m, matrix.n, matrix.k})},
            {prepared, prepared, routed() ? group_experts(rows) : prepared, prepared + 1},
            {},
            {row_tiles(rows), number_tiles(height), 1}};
  }

  Lowering& lowering_;
  const Matmuls& matmuls_;
  const Node& first_;
  const Packing& packing_;
  Slot x_ = 0;
  MatmulParameters parameters_{};
};

}  // namespace

void lower_matmuls(Lowering& lowering) {
  std::vector<const Node*> linears;
  for (const Node& node : lowering.wiring.nodes) {
    if (is_matmul(node)) linears.push_back(&node);
  }
  lowering.wiring.graph.put_gates_first(linears);

  std::deque<Matmuls> dispatches;
  std::map<decltype(sibling_key(Node{})), Matmuls*> joinable;
  for (const Node* linear : linears) {
    if (!lowering.done.insert(linear).second) continue;
    Matmuls matmuls = fuse(lowering, *linear);
    Matmuls*& earlier = joinable[sibling_key(*linear)];
    if (!matmuls.is_plain()) {
      dispatches.push_back(std::move(matmuls));
    } else if (earlier == nullptr || earlier->linears.size() == kMostWrites) {
      earlier = &dispatches.emplace_back(std::move(matmuls));
    } else {
      earlier->linears.push_back(linear);
      earlier->results.push_back(linear);
    }
  }
  for (const Matmuls& matmuls : dispatches) MatmulLaunch(lowering, matmuls).add();
}

}  // namespace tensai::vulkan
