#pragma once

#include <future>
#include <list>
#include <optional>

#include "host/inference/batch/job.hpp"
#include "host/inference/batch/prefix_store_options.hpp"
#include "host/inference/model/stopwatch.hpp"

namespace tensai {

class PrefixStore;

struct BatchOptions {
  size_t parallel = 32;  // jobs that run at once
  size_t prefixes = 64;  // sequences that the cache keeps
  SpeculationOptions speculation;
  Vision* vision = nullptr;  // for jobs with pictures
  PrefixStoreOptions store;  // usually `OpenedModel::prefix_store()`
};

struct BatchStats {
  // Now.
  size_t running = 0;
  size_t waiting = 0;
  size_t prefixes = 0;
  size_t state_bytes = 0;
  // Since the start.
  size_t steps = 0;
  size_t computed_tokens = 0;  // rows of all steps
  size_t prompt_tokens = 0;
  size_t cached_tokens = 0;
  size_t restored_tokens = 0;  // from disk
  size_t generated_tokens = 0;
  size_t encoded_parts = 0;  // of pictures
  size_t cancelled = 0;
  size_t evictions = 0;  // for lack of memory
  size_t pauses = 0;
  DraftCounts drafts;
};

// The most tokens, prompt and reply, that a job may come to: with that many, it can finish alone.
size_t job_context(const Engine& engine);

// Continuous batching, which drives every reply: jobs join and leave between the steps of one
// engine. Nothing that a job produces depends on its company, on the cache or on being paused.
class ContinuousBatch {
 public:
  // The engine must outlive it.
  ContinuousBatch(Engine& engine, const BatchOptions& options);

  void add(Job job);
  bool idle() const { return tasks_.empty(); }
  // One pass over the weights: tokens for each job that is replying, and chunks of prompts.
  void step() {
    advance();
    report();
  }
  // Adds a job, and steps until the batch is idle.
  void run_alone(Job job);
  // The two parts of `step`. Jobs that end leave in the first, and are told so in the second, once
  // what they have for the store is on disk. An idle batch has told all.
  void advance();
  void report();

  BatchStats stats() const;

 private:
  struct Task {
    Job job;
    std::vector<Token> tokens;         // the prompt, and the reply so far
    std::optional<Sequence> sequence;  // none while it waits
    std::optional<size_t> cached_tokens;
    Stopwatch watch;
    double prefill_seconds = 0;
    bool reads_by_page = false;  // and keeps no snapshots, since it ran out of memory alone
    bool stopped = false;
    std::exception_ptr error;
    Drafter drafter;
    size_t scored = 0;                 // rows that `on_prompt_logits` has had
    std::vector<size_t> stops;         // still to be reached and stored, ascending
    std::shared_future<void> storing;  // the last of its writes

    bool scores_prompt() const { return job.on_prompt_logits && scored + 1 < job.prompt.size(); }
    SharedText text() const { return {tokens, job.sharing}; }
    size_t unread() const { return tokens.size() - sequence->size(); }
    bool replying() const { return unread() == 1 && job.reply && !job.reply->tokens().empty(); }
    bool on_forks() const { return job.scoring && unread() == 0; }
    size_t rows_left() const { return on_forks() ? job.scoring->unread() : unread(); }
    bool finished() const {
      return job.reply ? job.reply->finished() && !scores_prompt() : job.scoring->finished();
    }
  };

  struct Step {
    std::vector<Feed> feeds;
    std::vector<Task*> tasks;  // one for each
  };

  void retire();
  static Generated result_of(Task& task);
  void admit();
  bool follows_another(const Task& task) const;
  void start(Task& task);
  void restore(Task& task, size_t most);
  void after_reading(Task& task);
  void encode_a_part();
  Step plan();
  size_t readable(const Task& task) const;
  void run(const Step& step);
  void decode(std::span<Task* const> tasks);
  static void score(Task& task, const Logits& logits);
  std::optional<Token> take(Task& task, std::span<float> logits);
  void make_room(const std::exception_ptr& error);

  Engine& engine_;
  Vision* vision_;
  size_t parallel_;
  bool has_bounded_state_;  // whether the model has windowed or recurrent state
  PrefixCache cache_;
  std::shared_ptr<PrefixStore> store_;  // null if nothing goes to disk
  Speculator speculator_;
  std::list<Task> tasks_;             // the oldest first
  std::list<Task> ended_;             // until `report`
  bool is_admission_paused_ = false;  // a job was paused, and none has left since
  BatchStats stats_;
};

}  // namespace tensai
