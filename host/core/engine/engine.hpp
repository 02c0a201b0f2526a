#pragma once

#include <atomic>
#include <functional>
#include <optional>
#include <span>

#include "host/core/engine/plan.hpp"
#include "host/core/engine/sequence.hpp"
#include "host/core/scheduler/executable.hpp"

namespace tensai {

struct EngineOptions {
  size_t threads = 0;       // 0: the usable physical cores
  size_t state_bytes = 0;   // for all sequences; 0: most of the memory that the weights leave free
  size_t chunk_rows = 512;  // that `read` gives to one step
  ThreadPool* pool = nullptr;      // shared with other engines, in place of `threads`
  MemoryBudget* memory = nullptr;  // likewise, the ledger in which it reserves its RAM
};

// Rows of one of the graph's inputs.
struct InputRows {
  std::string_view name;
  size_t first;  // the index of its first row among the feed's tokens
  size_t width;
  std::span<const float> values;
};

// One sequence's part of a step.
struct Feed {
  Sequence* sequence;
  std::span<const Token> tokens;
  size_t outputs = 1;                // results are computed for this many of the last tokens
  size_t undoable = 0;               // `rewind` can take back up to this many of them, on any model
  size_t second_segment = SIZE_MAX;  // where the second text of a pair starts
  // If not 0, only this many of each row's largest logits matter. The others may then be minus
  // infinity, which spares a GPU from sending them.
  size_t top = 0;
  std::span<const InputRows> inputs;  // which are zero in all other rows
};

// Rows of logits, which the caller may overwrite. Valid until the engine's next step.
struct Logits {
  std::span<float> values;
  size_t width = 0;

  size_t rows() const { return width == 0 ? 0 : values.size() / width; }
  std::span<float> operator[](size_t row) const { return values.subspan(row * width, width); }
};

// A loaded model. One thread uses it at a time.
class Engine {
 public:
  // Reads and packs the weights.
  Engine(Plan plan, const EngineOptions& options);

  const Plan& plan() const { return plan_; }
  size_t threads() const { return pool_.size(); }
  // Free for other work between steps.
  ThreadPool& pool() { return pool_; }
  size_t chunk_rows() const { return chunk_rows_; }
  const PagePool& pages() const { return pages_; }
  const States& states() const { return states_; }

  // Whether one of the model's files was written to, after which every step fails. Any thread.
  bool has_changed_files() const { return weights_.files().has_changed(); }
  // The message with which a device was lost, after which every step fails; else empty. Any thread.
  std::string_view lost_device() const { return is_lost_ ? loss_ : std::string_view(); }

  Sequence start(size_t adapter = kAllAdapters) const;
  // A sequence that counts as having read these tokens. Its pages are the caller's to fill.
  Sequence start_unfilled(std::span<const Token> tokens, size_t adapter);

  // Appends each feed's tokens to its sequence in one pass over the weights, and returns the wanted
  // logits in the feeds' order. If it fails, no sequence has changed.
  Logits step(std::span<const Feed> feeds);
  Logits step(const Feed& feed) { return step({&feed, 1}); }

  // The last step's rows of one of the graph's exposed values.
  std::span<const float> exposed(const Operand& value) const { return last().rows_of(value); }

  // Appends any number of tokens, a chunk at a time, and returns the last one's logits. If `stop`
  // says so between chunks, the result is empty and the sequence keeps the chunks that were read.
  std::span<float> read(Sequence& sequence, std::span<const Token> tokens,
                        const std::function<bool()>& stop = {});

  // As `read`, but makes the sequence hold exactly `prompt`, computing only what it does not hold
  // yet. `reused` gets the number of tokens that were kept.
  std::span<float> resume(Sequence& sequence, std::span<const Token> prompt, size_t& reused,
                          const std::function<bool()>& stop = {});

 private:
  size_t reserve_memory(size_t requested_state_bytes);
  void check_fits(size_t held, std::span<const Token> tokens) const;
  std::span<float> run(std::span<const Feed> feeds);
  const Executable& last() const { return back_ ? *back_ : front_; }

  Plan plan_;
  size_t chunk_rows_;
  MemoryBudget unshared_{SIZE_MAX};
  MemoryBudget& memory_;
  MemoryBudget::Reservation reserved_{memory_};  // for weights and activations
  size_t state_bytes_;
  std::optional<ThreadPool> own_pool_;
  ThreadPool& pool_;
  States states_;
  PagePool pages_;
  PackedWeights weights_;
  Executable front_;  // the whole graph, unless other ranks have its middle
  std::optional<Executable> back_;
  std::string loss_;  // written once, before `is_lost_`
  std::atomic<bool> is_lost_ = false;
};

}  // namespace tensai
