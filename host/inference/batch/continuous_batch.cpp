#include "host/inference/batch/continuous_batch.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include "host/inference/batch/prefix_store.hpp"
#include "host/inference/model/footprint.hpp"

namespace tensai {
namespace {

// Prompt rows in a step that others are waiting on for their next token.
constexpr size_t kRowsBesideReplies = 128;
// A shared start this long is worth a wait, or a snapshot.
constexpr size_t kWorthSharing = 32;

}  // namespace

size_t job_context(const Engine& engine) {
  // During a step, state that forgets is held as it was, as it will be, and for undoing.
  const size_t bounded = state_bytes(engine.plan()).bounded;
  const size_t pool = engine.pages().budget_bytes();
  return pool < 3 * bounded ? 0 : tokens_that_fit(engine.plan(), pool - 2 * bounded);
}

ContinuousBatch::ContinuousBatch(Engine& engine, const BatchOptions& options)
    : engine_(engine),
      vision_(options.vision),
      parallel_(options.parallel),
      has_bounded_state_(state_bytes(engine.plan()).bounded != 0),
      cache_(options.prefixes),
      store_(PrefixStore::open(engine, options.store)),
      speculator_(engine, options.speculation) {}

void ContinuousBatch::add(Job job) {
  std::vector<Token> tokens = job.prompt;
  job.sharing.edges.push_back(tokens.size());
  for (const MediaSpan& span : job.media.spans())
    job.sharing.media.push_back({span.first, span.picture->digest, span.part});
  tasks_.push_back({std::move(job), std::move(tokens)});
}

void ContinuousBatch::run_alone(Job job) {
  add(std::move(job));
  while (!idle()) step();
}

void ContinuousBatch::advance() {
  for (Task& task : tasks_) {
    if (task.finished() || !task.job.wants_stop()) continue;
    task.stopped = true;
    if (task.job.reply) task.job.reply->cancel();
    ++stats_.cancelled;
  }
  retire();
  admit();
  encode_a_part();
  for (Step step = plan(); !step.feeds.empty(); step = plan()) {
    try {
      if (std::ranges::all_of(step.tasks, &Task::replying)) {
        decode(step.tasks);
      } else {
        run(step);
      }
      ++stats_.steps;
      break;
    } catch (const OutOfPages&) {
      make_room(std::current_exception());
    } catch (const std::exception&) {
      for (Task* task : step.tasks) task->error = std::current_exception();
    }
    retire();
  }
  retire();
}

BatchStats ContinuousBatch::stats() const {
  BatchStats stats = stats_;
  for (const Task& task : tasks_) ++(task.sequence ? stats.running : stats.waiting);
  stats.prefixes = cache_.size();
  stats.state_bytes = engine_.pages().used_bytes();
  return stats;
}

void ContinuousBatch::retire() {
  for (auto next = tasks_.begin(); next != tasks_.end();) {
    const auto task = next++;
    if (!task->error && !task->stopped && !task->finished()) continue;
    if (task->job.scoring) task->job.scoring->pause();
    if (task->sequence) {
      cache_.keep(std::move(*task->sequence), std::move(task->job.sharing));
      is_admission_paused_ = false;
    }
    ended_.splice(ended_.end(), tasks_, task);
  }
}

void ContinuousBatch::report() {
  // Whoever is told may stop the process. Other jobs do not wait for the disk.
  std::list<Task> told;
  for (auto next = ended_.begin(); next != ended_.end();) {
    const auto task = next++;
    if (!idle() && is_pending(task->storing)) continue;
    if (task->storing.valid()) task->storing.wait();
    told.splice(told.end(), ended_, task);
  }
  if (store_) store_->release_written();
  for (Task& task : told) {
    try {
      if (task.error) std::rethrow_exception(task.error);
      if (task.job.reply) task.job.on_done(result_of(task));
      if (task.job.scoring && !task.stopped) task.job.on_scored(*task.job.scoring);
    } catch (const std::exception& error) {
      if (!task.job.on_error) throw;
      task.job.on_error(error.what());
    }
  }
}

Generated ContinuousBatch::result_of(Task& task) {
  return {.reply = std::move(*task.job.reply),
          .prompt_tokens = task.job.prompt.size(),
          .cached_tokens = task.cached_tokens.value_or(0),
          .drafts = task.drafter.counts,
          .prefill_seconds = task.prefill_seconds,
          .total_seconds = task.watch.seconds()};
}

void ContinuousBatch::admit() {
  size_t running = stats().running;
  for (Task& task : tasks_) {
    if (is_admission_paused_ || running == parallel_) break;
    if (task.sequence || follows_another(task)) continue;
    try {
      start(task);
      ++running;
    } catch (const std::exception&) {
      task.error = std::current_exception();
    }
  }
  retire();
}

// Whether a running job is about to compute what this one could then fork.
bool ContinuousBatch::follows_another(const Task& task) const {
  return std::ranges::any_of(tasks_, [&](const Task& other) {
    return other.sequence && other.unread() >= kWorthSharing &&
           other.text().reusable_by(task.text()) >= other.sequence->size() + kWorthSharing;
  });
}

void ContinuousBatch::start(Task& task) {
  std::vector<PrefixCache::Live> live;
  for (const Task& other : tasks_) {
    if (other.sequence) live.push_back({other.text(), *other.sequence});
  }
  // Before a reply the last token is always computed, for its logits.
  const size_t most =
      task.scores_prompt() ? task.scored : task.tokens.size() - (task.job.reply ? 1 : 0);
  auto [sequence, common] =
      cache_.find(task.text(), most, live, engine_.start(task.job.sharing.adapter));
  task.sequence = std::move(sequence);
  if (store_) restore(task, most);
  const size_t held = task.sequence->size();
  if (common >= held + kWorthSharing) task.job.boundaries.push_back(common);
  if (!task.cached_tokens) {
    task.cached_tokens = held;
    stats_.prompt_tokens += task.tokens.size();
    stats_.cached_tokens += held;
  }
}

// Replaces the job's sequence if the store has more of it, and plans what the store is to get.
void ContinuousBatch::restore(Task& task, size_t most) {
  PrefixStore::Match match;
  while (true) {
    try {
      match = store_->find(task.text(), task.sequence->size(), most);
      break;
    } catch (const OutOfPages&) {
      if (!cache_.evict()) break;
      ++stats_.evictions;
    }
  }
  if (match.sequence) {
    stats_.restored_tokens += match.sequence->size();
    task.sequence = std::move(match.sequence);
  }
  task.stops = store_->stops_of(task.job, match.common);
}

// One part of a picture takes about as long as a chunk of text, so a step has no more. It goes in
// turns to the oldest job that waits for one, and to the one nearest its end.
void ContinuousBatch::encode_a_part() {
  std::vector<Task*> waiting;
  for (Task& task : tasks_) {
    if (task.sequence && task.job.media.needs_encoding(task.sequence->size(), engine_.chunk_rows()))
      waiting.push_back(&task);
  }
  if (waiting.empty()) return;
  Task& task = *(stats_.encoded_parts++ % 2 == 0 ? waiting.front()
                                                 : std::ranges::min(waiting, {}, &Task::rows_left));
  try {
    task.job.media.encode_next(task.sequence->size(), *vision_);
  } catch (const std::exception&) {
    task.error = std::current_exception();
    retire();
  }
}

// Replies come first, then the prompts that can be finished, then chunks of two other ones: the
// oldest, so that newcomers can't starve it, and the one nearest its end, so that it need not wait.
ContinuousBatch::Step ContinuousBatch::plan() {
  Step step;
  const auto feed = [&](Task& task, size_t count) {
    if (task.on_forks()) {
      task.sequence->forget_history();
      std::ranges::copy(task.job.scoring->plan(*task.sequence, count),
                        std::back_inserter(step.feeds));
    } else if (task.scores_prompt()) {
      step.feeds.push_back({.sequence = &*task.sequence,
                            .tokens = std::span(task.tokens).subspan(task.sequence->size(), count),
                            .outputs = static_cast<uint32_t>(count)});
    } else {
      step.feeds.push_back({.sequence = &*task.sequence,
                            .tokens = std::span(task.tokens).subspan(task.sequence->size(), count),
                            .outputs = task.job.reply && count == task.unread() ? 1U : 0U,
                            .top = task.job.reply ? task.job.reply->decisive_logits() : 0});
    }
    if (!task.on_forks())
      step.feeds.back().inputs = task.job.media.inputs(task.sequence->size(), count);
    step.tasks.resize(step.feeds.size(), &task);
  };
  std::vector<Task*> reading;
  for (Task& task : tasks_) {
    if (!task.sequence || task.job.media.needs_encoding(task.sequence->size(), 1)) continue;
    if (task.unread() == 1) {
      feed(task, 1);
    } else {
      reading.push_back(&task);
    }
  }
  const size_t budget = std::min(engine_.chunk_rows(),
                                 step.feeds.empty() ? engine_.chunk_rows() : kRowsBesideReplies);
  size_t left = budget;
  std::vector<Task*> unfinished;
  for (Task* task : reading) {
    if (const size_t count = readable(*task); count <= left) {
      feed(*task, count);
      left -= count;
    } else {
      unfinished.push_back(task);
    }
  }
  if (unfinished.empty()) return step;
  left = std::max(left, divide_up(budget, 2));
  Task* const oldest = unfinished.front();
  if (Task* nearest = std::ranges::min(unfinished, {}, &Task::rows_left);
      nearest != oldest && left > 1) {
    const size_t count = std::min(readable(*nearest), left / 2);
    feed(*nearest, count);
    left -= count;
  }
  // Alone it gets even chunks, so that the last is not a few rows paying for a whole pass.
  const size_t count = readable(*oldest);
  feed(*oldest,
       step.feeds.empty() ? divide_up(count, divide_up(count, left)) : std::min(count, left));
  return step;
}

// How many tokens a step may give it, before its state has to be kept.
size_t ContinuousBatch::readable(const Task& task) const {
  if (task.on_forks()) {
    return std::min(task.job.scoring->unread(),
                    task.reads_by_page ? size_t{TENSAI_PAGE_TOKENS} : SIZE_MAX);
  }
  size_t end = std::min(task.tokens.size(), task.job.media.readable_end(task.sequence->size()));
  if (task.reads_by_page) return std::min<size_t>(end - task.sequence->size(), TENSAI_PAGE_TOKENS);
  // Each of its rows then has logits, which are large.
  if (task.scores_prompt()) end = std::min(end, task.sequence->size() + kRowsBesideReplies);
  for (const std::vector<size_t>* positions : {&task.job.boundaries, &task.stops}) {
    for (const size_t position : *positions) {
      if (has_bounded_state_ && position > task.sequence->size()) end = std::min(end, position);
    }
  }
  return end - task.sequence->size();
}

void ContinuousBatch::run(const Step& step) {
  const Logits logits = engine_.step(step.feeds);
  std::span<float> rest = logits.values;
  for (size_t index = 0; index < step.feeds.size(); ++index) {
    Task& task = *step.tasks[index];
    const Feed& feed = step.feeds[index];
    const Logits own{rest.first(feed.outputs * logits.width), logits.width};
    rest = rest.subspan(own.values.size());
    stats_.computed_tokens += feed.tokens.size();
    if (feed.sequence != &*task.sequence) {
      score(task, own);
      continue;
    }
    after_reading(task);
    for (size_t row = 0; row < feed.outputs; ++row) {
      const size_t position = task.sequence->size() - feed.outputs + row;
      if (task.scores_prompt() && position == task.scored) {
        task.job.on_prompt_logits(own[row]);
        ++task.scored;
      } else if (row + 1 == feed.outputs && task.unread() == 0 && !task.finished()) {
        take(task, own[row]);
      }
    }
  }
}

void ContinuousBatch::after_reading(Task& task) {
  const size_t read = task.sequence->size();
  if (!task.reads_by_page && std::ranges::contains(task.job.boundaries, read))
    task.sequence->snapshot();
  if (!task.stops.empty()) {
    // Pages are written as they are filled, so that little is left to wait for at the end.
    const size_t stop = std::ranges::contains(task.stops, read) ? read : task.stops.back();
    task.storing = store_->keep(*task.sequence, task.job.sharing, stop);
    std::erase_if(task.stops, [&](size_t passed) { return passed <= read; });
  }
  if (task.job.on_read && read <= task.job.prompt.size())
    task.job.on_read(read, task.job.prompt.size());
}

void ContinuousBatch::score(Task& task, const Logits& logits) {
  try {
    if (!task.error) task.job.scoring->take(logits);
  } catch (const Error&) {
    task.error = std::current_exception();
  }
}

// A step without prompts, which may have rows to spare for drafts.
void ContinuousBatch::decode(std::span<Task* const> tasks) {
  std::vector<Decoding> replies;
  for (Task* task : tasks) {
    replies.push_back({&*task->sequence, task->tokens.back(), task->job.reply->tokens_left(),
                       &task->drafter,
                       [this, task](std::span<float> logits) { return take(*task, logits); },
                       task->job.reply->decisive_logits()});
  }
  const DraftCounts drafts = speculator_.step(replies);
  stats_.computed_tokens += tasks.size() + drafts.drafted;
  stats_.drafts += drafts;
}

// Returns the token chosen, if the job goes on.
std::optional<Token> ContinuousBatch::take(Task& task, std::span<float> logits) {
  Reply& reply = *task.job.reply;
  try {
    if (reply.tokens().empty()) task.prefill_seconds = task.watch.seconds();
    if (task.job.steer) task.job.steer(reply, logits);
    const ReplyText piece = reply.take(logits);
    if (reply.finish() != Finish::end_token) {
      task.tokens.push_back(reply.tokens().back());
      ++stats_.generated_tokens;
    }
    task.job.on_token(reply, piece);
    if (!reply.finished()) return task.tokens.back();
  } catch (const std::exception&) {
    task.error = std::current_exception();
  }
  return std::nullopt;
}

// Gives up the cheapest thing first: pages on their way to the disk, a scoring's forks, a cached
// prefix, the newest job's state, and last the snapshots of the only job.
void ContinuousBatch::make_room(const std::exception_ptr& error) {
  if (store_ && store_->finish_writing()) return;
  for (Task& task : tasks_) {
    if (task.job.scoring && task.job.scoring->narrow()) return;
  }
  if (cache_.evict()) {
    ++stats_.evictions;
    return;
  }
  Task& newest = *std::ranges::find_if(tasks_ | std::views::reverse,
                                       [](const Task& task) { return task.sequence.has_value(); });
  is_admission_paused_ = true;
  ++stats_.pauses;
  if (newest.job.scoring) newest.job.scoring->pause();
  if (stats().running > 1) {
    newest.sequence.reset();
  } else if (!newest.reads_by_page) {
    newest.reads_by_page = true;
    newest.sequence = engine_.start(newest.job.sharing.adapter);
  } else {
    newest.error = error;
  }
}

}  // namespace tensai
