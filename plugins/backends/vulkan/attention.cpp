// Attention, and one dispatch before it that normalizes, rotates and stores its heads.
#include <cmath>
#include <numbers>

#include "lowering.hpp"

namespace tensai::vulkan {
namespace {

// Enough workgroups for the largest GPUs.
constexpr size_t kEnoughGroups = 512;
// Beyond this, a subgroup's matrices no longer fit its registers.
constexpr size_t kLargestMatrixHead = 256;
constexpr uint32_t kMatrixSubgroups = 4;

// A state's pages, or for an encoder, pages that last one step.
struct Cache {
  CacheShape shape;
  Slot slot;
  std::optional<uint32_t> table;

  double key() const { return table ? *table : -1.0; }
  uint32_t page(const Batch& batch, size_t sequence, size_t index) const {
    if (table) return page_table(batch, *table, sequence)[index];
    return narrow(batch.first_rows[sequence] / kPageTokens + sequence + index);
  }
};

Cache cache_of_state(Lowering& lowering, const Operand& state) {
  const BoundState<GpuPages>& bound = lowering.resources.states.at(state.id);
  return {bound.state->shape(), lowering.slot(state), bound.table};
}

// Computed on the host, since a shader's sine is only accurate for small angles.
Slot upload_rotations(Lowering& lowering, const Node& rope) {
  const Numbers& frequencies = rope.numbers("frequencies");
  const auto magnitude = rope.number("magnitude", 1.0F);
  const Kind kind = rope.result.kind;
  Numbers key = frequencies;
  key.insert(key.end(), {magnitude, static_cast<double>(kind)});
  using Turn = std::array<float, 2>;
  return lowering.upload<Turn>(
      "rotations", key, lowering.rows(rope.result) * frequencies.size(),
      [=](const Batch& batch, std::span<Turn> turns) {
        auto turn = turns.begin();
        for (size_t row = 0; turn != turns.end(); ++row) {
          const auto position = static_cast<float>(batch.positions[token_row(batch, kind, row)]);
          for (const double frequency : frequencies) {
            const float angle = position * static_cast<float>(frequency);
            *turn++ = {magnitude * std::cos(angle), magnitude * std::sin(angle)};
          }
        }
      });
}

class HeadsLaunch {
 public:
  explicit HeadsLaunch(Lowering& lowering) : lowering_(lowering) {}

  // Whether a launch for rows of this kind can take the rope too.
  bool can_take(const Node* rope, Kind kind) {
    return rope != nullptr && rope->op == "rope" && !lowering_.done.contains(rope) &&
           rope->result.kind == kind &&
           (!rotations_ || (*rotations_ == upload_rotations(lowering_, *rope) &&
                            parameters_.adjacent == rope->number("adjacent_pairs", 0U)));
  }

  void add_queries(const Node& rope) {
    add_part(0, take_rope(0, rope));
    writes_.insert(writes_.begin(), lowering_.slot(rope.result));
  }

  // From a node with keys and values.
  void add_stores(const Node& node, const Cache& cache) {
    for (const size_t part : {1, 2}) {
      const Operand& heads = node.input(part == 1 ? "keys" : "values");
      const Node* rope = private_producer(heads);
      add_part(part, can_take(rope, heads.kind) ? take_rope(part, *rope) : heads);
    }
    parameters_.exact = cache.shape.exact;
    writes_.push_back(cache.slot);
    places_ = lowering_.upload<uint32_t>(
        "places", {cache.key()}, lowering_.shape.rows,
        [cache](const Batch& batch, std::span<uint32_t> places) {
          for (size_t row = 0; row < places.size(); ++row) {
            const uint32_t position = batch.positions[row];
            places[row] =
                cache.page(batch, batch.row_sequence[row], position / kPageSize) * kPageSize +
                position % kPageSize;
          }
        });
  }

  void add(Kind kind) {
    const Slot spare = inputs_[0] ? *inputs_[0] : *inputs_[1];
    Launch launch{
        {"heads", 64}, {}, {writes_.front(), writes_.back()}, {0, lowering_.shape.count(kind), 1}};
    for (const auto& slot : {inputs_[0], inputs_[1], inputs_[2], rotations_, places_})
      launch.reads.push_back(slot.value_or(spare));
    for (const HeadsPart& part : parameters_.parts) launch.groups[0] += part.heads;
    lowering_.schedule.launch(std::move(launch), parameters_);
  }

 private:
  // The node that makes these heads, as heads, for one reader alone.
  const Node* private_producer(const Operand& heads) const {
    const Node* node = lowering_.producer(heads);
    const bool is_private =
        node != nullptr && node->result.width() == heads.width() && lowering_.has_one_reader(heads);
    return is_private ? node : nullptr;
  }

  const Operand& take_rope(size_t part, const Node& rope) {
    lowering_.done.insert(&rope);
    rotations_ = upload_rotations(lowering_, rope);
    parameters_.pairs = narrow(rope.numbers("frequencies").size());
    parameters_.adjacent = rope.number("adjacent_pairs", 0U);
    parameters_.parts[part].rotated = 1;
    return rope.input("x");
  }

  void add_part(size_t index, const Operand& heads) {
    HeadsPart& part = parameters_.parts[index];
    part.heads = narrow(heads.shape[0]);
    part.width = narrow(heads.width());
    part.epsilon = -1;
    const Node* norm = private_producer(heads);
    const bool normalizes = is_plain_norm(norm, heads.width());
    if (normalizes) {
      lowering_.done.insert(norm);
      part.gain = lowering_.address(*norm, "weight");
      part.epsilon = norm->number("epsilon", 0.0F);
    }
    inputs_[index] = lowering_.slot(normalizes ? norm->input("x") : heads);
  }

  Lowering& lowering_;
  HeadsParameters parameters_{};
  std::array<std::optional<Slot>, 3> inputs_;
  std::optional<Slot> rotations_;
  std::optional<Slot> places_;
  std::vector<Slot> writes_;
};

// Queries that are rotated like the keys, and only for attention, share their dispatch.
void store_heads(Lowering& lowering, const Node& node, const Cache& cache) {
  HeadsLaunch launch(lowering);
  launch.add_stores(node, cache);
  const Node* attention = &node;
  if (node.op == "kv_write") {
    const auto readers = lowering.wiring.graph.readers(node.input("state"));
    const auto found = std::ranges::find(readers, "attention", &Node::op);
    attention = found == readers.end() ? nullptr : *found;
  }
  if (attention != nullptr && lowering.has_one_reader(attention->input("queries"))) {
    const Node* rope = lowering.producer(attention->input("queries"));
    if (launch.can_take(rope, Kind::tokens)) launch.add_queries(*rope);
  }
  launch.add(Kind::tokens);
}

Slot upload_pages(Lowering& lowering, const Cache& cache) {
  const size_t stride = lowering.shape.pages;
  return lowering.upload<uint32_t>(
      "pages", {cache.key()}, lowering.shape.sequences * stride,
      [=](const Batch& batch, std::span<uint32_t> pages) {
        for (size_t row = 0; row < batch.rows; ++row) {
          const size_t sequence = batch.row_sequence[row];
          if (row + 1 != batch.first_rows[sequence + 1]) continue;
          for (size_t index = 0; index <= batch.positions[row] / kPageTokens; ++index)
            pages[sequence * stride + index] = cache.page(batch, sequence, index);
        }
      });
}

Slot upload_reaches(Lowering& lowering, const Node& attention, const Cache& cache) {
  const Kind kind = attention.result.kind;
  const size_t ahead = cache.table ? 0 : attention.number("reach", size_t{UINT32_MAX});
  const size_t window = cache.shape.window != 0 ? cache.shape.window : UINT32_MAX;
  const size_t behind = cache.table ? window - 1 : ahead;
  using Reach = std::array<uint32_t, 2>;
  return lowering.upload<Reach>(
      "reaches", {static_cast<double>(kind), 1.0 * narrow(behind), 1.0 * narrow(ahead)},
      lowering.shape.count(kind), [=](const Batch& batch, std::span<Reach> reaches) {
        for (size_t index = 0; index < reaches.size(); ++index) {
          const size_t row = token_row(batch, kind, index);
          const size_t position = batch.positions[row];
          const size_t after = batch.first_rows[batch.row_sequence[row] + 1] - row - 1;
          reaches[index] = {narrow(position - std::min(position, behind)),
                            narrow(position + 1 + std::min(after, ahead))};
        }
      });
}

struct QueryTiling {
  Kind kind;
  size_t group;
  size_t size;

  // Each sequence may end in a partly filled tile.
  size_t count(const BatchShape& shape) const {
    const size_t rows = shape.count(kind);
    const size_t sequences = std::min(shape.sequences, rows);
    return std::min(rows * divide_up(group, size), (rows * group + sequences * (size - 1)) / size);
  }

  Slot upload(Lowering& lowering) const {
    using Tile = std::array<uint32_t, 4>;
    return lowering.upload<Tile>(
        "tiles", {static_cast<double>(kind), 1.0 * narrow(group), 1.0 * narrow(size)},
        count(lowering.shape),
        [*this, stride = lowering.shape.pages](const Batch& batch, std::span<Tile> tiles) {
          std::ranges::fill(tiles, Tile{});
          // The last tiles see the most, so they go first, and short ones even out the end.
          auto tile = tiles.rbegin();
          for (size_t sequence = 0; sequence < batch.sequences; ++sequence) {
            const size_t end = first_row(batch, kind, sequence + 1) * group;
            for (size_t first = first_row(batch, kind, sequence) * group; first < end;
                 first += size)
              *tile++ = {narrow(first), narrow(std::min(size, end - first)),
                         narrow(sequence * stride)};
          }
        });
  }
};

void attend(Lowering& lowering, const Node& node, const Cache& cache) {
  const BatchShape& batch = lowering.shape;
  const CacheShape& shape = cache.shape;
  const size_t rows = lowering.rows(node.result);
  const size_t heads = node.result.shape[0];
  if (rows == 0) return;
  QueryTiling tiling{node.result.kind, heads / shape.heads};
  const size_t queries_a_sequence = divide_up(rows, batch.sequences) * tiling.group;
  size_t blocks = batch.pages * kPageTokens / kKeyBlock;
  if (shape.window != 0) blocks = std::min(blocks, divide_up(shape.window, kKeyBlock) + 1);

  const MatrixShape& matrix = lowering.adapter.matrix;
  const uint32_t key_stride = narrow(round_up(shape.key_dim, kHeadPadding));
  const uint32_t value_stride = narrow(round_up(shape.value_dim, kHeadPadding));
  Variant variant;
  size_t splits = 1;
  // The matrix shader does not split a long context, so it then needs many queries to fill a GPU.
  const bool has_many =
      rows >= 32 && queries_a_sequence >= 32 && (blocks <= 8 || rows * heads >= 2048);
  if (matrix && has_many && !shape.exact &&
      std::max(key_stride, value_stride) <= kLargestMatrixHead) {
    tiling.size = size_t{kMatrixSubgroups} * matrix.m;
    variant = {"matrix_attention",
               kMatrixSubgroups * lowering.adapter.subgroup_size,
               {key_stride, value_stride, matrix.m, matrix.n, matrix.k}};
  } else {
    // Queries share a workgroup, and so the reading of the cache, only once the GPU is full.
    const bool alone = queries_a_sequence == 1 || rows * heads * blocks <= kEnoughGroups;
    tiling.size = alone ? 1 : queries_a_sequence <= 4 ? 4 : 8;
    variant = {
        "attention", kKeyBlock, {key_stride, value_stride, narrow(tiling.size), shape.exact}};
    splits = std::min(
        {divide_up(kEnoughGroups, tiling.count(batch) * shape.heads), blocks, size_t{kMostSplits}});
    if (blocks <= 2) splits = 1;
  }

  const AttentionParameters parameters{
      lowering.address(node, "sinks"),
      static_cast<float>(node.number("scale") * std::numbers::log2e),
      narrow(shape.heads),
      narrow(tiling.group),
      narrow(shape.key_dim),
      narrow(shape.value_dim),
      narrow(splits)};
  const Slot result = lowering.slot(node.result);
  const Slot partials =
      splits == 1 ? result
                  : lowering.schedule.add({rows * heads * splits * (shape.value_dim + 2) * 4});
  lowering.schedule.launch(
      {variant,
       {lowering.slot(node.input("queries")), cache.slot, tiling.upload(lowering),
        upload_reaches(lowering, node, cache), upload_pages(lowering, cache)},
       {partials},
       {tiling.count(batch), shape.heads, splits},
       static_cast<double>(rows * heads * blocks * kKeyBlock * (key_stride + value_stride))},
      parameters);
  if (splits == 1) return;
  lowering.schedule.launch({{"merge_splits"}, {partials}, {result}, {heads, rows, 1}}, parameters);
}

void attend_both_ways(Lowering& lowering, const Node& node) {
  const Operand& keys = node.input("keys");
  const CacheShape shape{keys.shape[0], keys.width(), node.result.width(), 0, true};
  const size_t pages = lowering.shape.rows / kPageTokens + lowering.shape.sequences;
  const Cache cache{shape, lowering.schedule.add({pages * shape.page_bytes()})};
  store_heads(lowering, node, cache);
  attend(lowering, node, cache);
}

}  // namespace

void lower_attention(Lowering& lowering) {
  for (const Node& node : lowering.wiring.nodes) {
    if (node.op == "kv_write") {
      store_heads(lowering, node, cache_of_state(lowering, node.input("state")));
    } else if (node.op != "attention") {
      continue;
    } else if (node.has("state")) {
      attend(lowering, node, cache_of_state(lowering, node.input("state")));
    } else {
      attend_both_ways(lowering, node);
    }
    lowering.done.insert(&node);
  }
  for (const Node& node : lowering.wiring.nodes) {
    HeadsLaunch launch(lowering);
    if (!launch.can_take(&node, node.result.kind)) continue;
    launch.add_queries(node);
    launch.add(node.result.kind);
  }
}

}  // namespace tensai::vulkan
