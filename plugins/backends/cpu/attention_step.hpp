#pragma once

#include <vector>

#include "attention_kernel.hpp"
#include "row_step.hpp"

namespace tensai::cpu {

// Where attention finds its keys and values: a state, or for an encoder a buffer of the batch.
struct KvSource {
  KvShape shape;
  BoundState<KvCache> cache{};
  uint32_t buffer = 0;

  static KvSource of_state(const Node& attention, Program& program);
  // Has `step` lay the node's keys and values out in pages.
  static KvSource of_inputs(const Node& attention, Program& program, RowStep& step);
};

// Divides attention into tasks. The heads that share a KV head go through the cache together.
class AttentionStep final : public Step {
 public:
  AttentionStep(const Node& node, const KvSource& source, Program& program);

  Work prepare(const Batch& batch) override;
  void run(const Batch& batch, size_t task, std::byte* memory) override;

 private:
  // Queries of one sequence and one KV head, numbered by row and then by head in the group.
  struct Block {
    size_t sequence;
    size_t kv_head;
    size_t first_query;
    size_t queries;
    size_t first_split;
    size_t splits;
    // A short block has a task for each split. Their results meet in a buffer, from this partial
    // on, and the task that finishes last merges them.
    size_t first_partial;
    size_t unfinished;
  };
  struct Task {
    size_t block;
    size_t split;  // or kAllSplits
  };
  struct Scratch;

  void add_block(const Batch& batch, Block block, bool by_split);
  Reach reach(const Batch& batch, size_t query) const;
  size_t head_of(const Block& block, size_t query) const {
    return block.kv_head * group_ + query % group_;
  }
  void load_queries(const Batch& batch, const Block& block, Scratch& scratch) const;
  void write_results(const Batch& batch, const Block& block, const float* totals) const;

  KvSource source_;
  KvShape shape_;
  Kind kind_;
  size_t both_ways_reach_;
  const float* sinks_;
  size_t group_;
  float scale_;
  Rows queries_;
  Rows out_;
  uint32_t partials_;
  size_t partial_count_ = 0;
  std::vector<Block> blocks_;
  std::vector<Task> tasks_;
  std::vector<uint32_t> buffer_pages_;  // 0, 1, 2, ...
};

}  // namespace tensai::cpu
