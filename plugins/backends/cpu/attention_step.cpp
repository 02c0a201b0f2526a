#include "attention_step.hpp"

#include <atomic>
#include <numbers>

namespace tensai::cpu {
namespace {

constexpr size_t kBlockQueries = 8 * kQueryTileRows;
constexpr size_t kAllSplits = SIZE_MAX;

// In an encoder's buffer. This leaves each sequence room for a partly filled last page.
size_t first_buffer_page(const Batch& batch, size_t sequence) {
  return batch.first_rows[sequence] / kPageTokens + sequence;
}

}  // namespace

KvSource KvSource::of_state(const Node& attention, Program& program) {
  const auto cache = program.state<KvCache>(attention.input("state"));
  return {cache.state->pages().shape(), cache};
}

KvSource KvSource::of_inputs(const Node& attention, Program& program, RowStep& step) {
  const Operand& keys = attention.input("keys");
  const Operand& values = attention.input("values");
  const KvShape shape{keys.shape[0], keys.width(), values.width(), 0, !attention.has("may_round")};
  const uint32_t buffer = program.add_buffer([=](const Batch& batch) {
    return first_buffer_page(batch, batch.sequences) * shape.page_bytes();
  });
  step.uses(buffer);
  step.add([=, key_rows = step.uses(keys), value_rows = step.uses(values)](const RowTask& batch,
                                                                           size_t row) {
    const size_t position = batch.positions[row];
    const size_t page = first_buffer_page(batch, batch.row_sequence[row]) + position / kPageTokens;
    KvPages(shape, batch.buffers[buffer])
        .write(page, position % kPageTokens, key_rows(batch, row), value_rows(batch, row));
  });
  return {.shape = shape, .buffer = buffer};
}

struct AttentionStep::Scratch {
  float scores[kQueryTileRows * kSplitTokens];
  Reach reaches[kBlockQueries];
  float scales[kBlockQueries];

  // These follow the struct.
  static size_t bytes(const KvShape& shape) {
    const size_t floats = (kQueryTileRows + kBlockQueries) * partial_floats(shape) +
                          kBlockQueries * query_words(shape);
    return sizeof(Scratch) + floats * sizeof(float);
  }
  float* tile_partials() { return reinterpret_cast<float*>(this + 1); }
  float* totals(const KvShape& shape) {
    return tile_partials() + kQueryTileRows * partial_floats(shape);
  }
  uint32_t* query(const KvShape& shape, size_t index) {
    return reinterpret_cast<uint32_t*>(totals(shape) + kBlockQueries * partial_floats(shape)) +
           index * query_words(shape);
  }
};

AttentionStep::AttentionStep(const Node& node, const KvSource& source, Program& program)
    : source_(source),
      shape_(source.shape),
      kind_(node.result.kind),
      both_ways_reach_(node.number("reach", size_t{UINT32_MAX})),
      sinks_(program.vector(node, "sinks")),
      group_(node.result.shape[0] / shape_.heads),
      scale_(static_cast<float>(node.number("scale") * std::numbers::log2e)),
      queries_(uses(node.input("queries"))),
      out_(uses(node.result)),
      partials_(program.add_buffer([this](const Batch&) {
        return partial_count_ * partial_floats(shape_) * sizeof(float);
      })) {
  uses(partials_);
  if (source.cache.state == nullptr) uses(source.buffer);
}

Reach AttentionStep::reach(const Batch& batch, size_t query) const {
  const size_t row = token_row(batch, kind_, query / group_);
  const size_t end = batch.positions[row] + size_t{1};
  if (source_.cache.state == nullptr) {
    const size_t after = batch.first_rows[batch.row_sequence[row] + 1] - row - 1;
    return {end - 1 - std::min(end - 1, both_ways_reach_), end + std::min(after, both_ways_reach_)};
  }
  return {shape_.window != 0 && end > shape_.window ? end - shape_.window : 0, end};
}

Work AttentionStep::prepare(const Batch& batch) {
  blocks_.clear();
  tasks_.clear();
  partial_count_ = 0;
  if (source_.cache.state == nullptr) {
    buffer_pages_.resize(first_buffer_page(batch, batch.sequences));
    std::iota(buffer_pages_.begin(), buffer_pages_.end(), 0);
  }
  for (size_t sequence = 0; sequence < batch.sequences; ++sequence) {
    const size_t first = first_row(batch, kind_, sequence) * group_;
    const size_t count = first_row(batch, kind_, sequence + 1) * group_ - first;
    for (size_t head = 0; head < shape_.heads; ++head) {
      // The longest first, so that short ones even out the end.
      for (size_t index = divide_up(count, kBlockQueries); index-- > 0;) {
        const size_t skipped = index * kBlockQueries;
        add_block(batch,
                  {sequence, head, first + skipped, std::min(kBlockQueries, count - skipped)},
                  count <= kBlockQueries);
      }
    }
  }
  return {tasks_.size(), Scratch::bytes(shape_)};
}

void AttentionStep::add_block(const Batch& batch, Block block, bool by_split) {
  block.first_split = reach(batch, block.first_query).begin / kSplitTokens;
  block.splits = divide_up(reach(batch, block.first_query + block.queries - 1).end, kSplitTokens) -
                 block.first_split;
  if (by_split && block.splits > 1) {
    block.first_partial = partial_count_;
    block.unfinished = block.splits;
    partial_count_ += block.splits * block.queries;
    for (size_t split = 0; split < block.splits; ++split) tasks_.push_back({blocks_.size(), split});
  } else {
    tasks_.push_back({blocks_.size(), kAllSplits});
  }
  blocks_.push_back(block);
}

void AttentionStep::load_queries(const Batch& batch, const Block& block, Scratch& scratch) const {
  for (size_t index = 0; index < block.queries; ++index) {
    const size_t query = block.first_query + index;
    const float* from = queries_(batch, query / group_) + head_of(block, query) * shape_.key_dim;
    scratch.scales[index] = scale_ * prepare_query(shape_, from, scratch.query(shape_, index));
    scratch.reaches[index] = reach(batch, query);
    clear_partial(shape_, scratch.totals(shape_) + index * partial_floats(shape_));
  }
}

void AttentionStep::write_results(const Batch& batch, const Block& block,
                                  const float* totals) const {
  for (size_t index = 0; index < block.queries; ++index) {
    const size_t query = block.first_query + index;
    const float sink = sinks_ == nullptr
                           ? -INFINITY
                           : sinks_[head_of(block, query)] * std::numbers::log2e_v<float>;
    finish_partial(shape_, totals + index * partial_floats(shape_), sink,
                   out_(batch, query / group_) + head_of(block, query) * shape_.value_dim);
  }
}

void AttentionStep::run(const Batch& batch, size_t task, std::byte* memory) {
  Block& block = blocks_[tasks_[task].block];
  Scratch& scratch = *reinterpret_cast<Scratch*>(memory);
  const size_t stride = partial_floats(shape_);
  float* totals = scratch.totals(shape_);
  load_queries(batch, block, scratch);

  const KvCache* state = source_.cache.state;
  const KvPages cache =
      state != nullptr ? state->pages() : KvPages(shape_, batch.buffers[source_.buffer]);
  const uint32_t* pages = state != nullptr
                              ? page_table(batch, source_.cache.table, block.sequence)
                              : &buffer_pages_[first_buffer_page(batch, block.sequence)];
  const auto attend = [&](size_t split, size_t first, float* partials) {
    const QueryTile tile{&cache,
                         pages,
                         block.kv_head,
                         std::min(kQueryTileRows, block.queries - first),
                         scratch.query(shape_, first),
                         scratch.scales + first,
                         scratch.reaches + first,
                         first == 0};
    attend_split(tile, block.first_split + split, scratch.scores, partials);
    return tile.rows;
  };
  const auto merge = [&](const float* partials, size_t first, size_t count) {
    for (size_t row = 0; row < count; ++row)
      merge_partial(shape_, partials + row * stride, totals + (first + row) * stride);
  };

  if (const size_t own = tasks_[task].split; own == kAllSplits) {
    for (size_t split = 0; split < block.splits; ++split) {
      for (size_t first = 0; first < block.queries; first += kQueryTileRows) {
        merge(scratch.tile_partials(), first, attend(split, first, scratch.tile_partials()));
      }
    }
  } else {
    float* shared = static_cast<float*>(batch.buffers[partials_]) + block.first_partial * stride;
    for (size_t first = 0; first < block.queries; first += kQueryTileRows) {
      attend(own, first, shared + (own * block.queries + first) * stride);
    }
    if (std::atomic_ref(block.unfinished).fetch_sub(1, std::memory_order_acq_rel) != 1) return;
    for (size_t split = 0; split < block.splits; ++split)
      merge(shared + split * block.queries * stride, 0, block.queries);
  }
  write_results(batch, block, totals);
}

}  // namespace tensai::cpu
