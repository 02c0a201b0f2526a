#include "host/core/scheduler/thread_pool.hpp"

#include <algorithm>
#include <chrono>

#include "host/core/support/fail.hpp"

namespace tensai {
namespace {

// Spins for a few microseconds, then offers the core to whoever else needs it. A wait of some
// milliseconds is for a GPU or for a thread that has no core, and is slept through.
template <class Condition>
void wait_until(Condition condition) {
  constexpr size_t kSpins = 200;
  constexpr size_t kYields = 10'000;
  for (size_t spins = 0; !condition(); ++spins) {
    if (spins >= kYields) {
      std::this_thread::sleep_for(std::chrono::microseconds(20));
    } else if (spins >= kSpins) {
      std::this_thread::yield();
    }
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
  }
}

}  // namespace

ThreadPool::ThreadPool(size_t threads) : shares_(threads) {
  try {
    for (size_t thread = 1; thread < threads; ++thread) {
      workers_.emplace_back([this, thread] { work(thread); });
    }
  } catch (const std::exception& error) {
    stop();
    fail("only {} of {} threads could start ({}): lower -threads", workers_.size() + 1, threads,
         error.what());
  }
}

void ThreadPool::stop() {
  stopping_ = true;
  epoch_ += 2;
  epoch_.notify_all();
}

void ThreadPool::run(std::span<const uint32_t> task_counts, const Task& task) {
  // With one task a phase, as when a GPU has every layer, the workers can stay asleep.
  if (std::ranges::all_of(task_counts, [](uint32_t count) { return count <= 1; })) {
    for (size_t phase = 0; phase < task_counts.size(); ++phase) {
      if (task_counts[phase] != 0) task(phase, 0, 0);
    }
    return;
  }
  const uint32_t ticket = next_ticket_++;
  for (uint32_t served = 0; (served = served_ticket_) != ticket;) served_ticket_.wait(served);
  run_together(task_counts, task);
  const std::exception_ptr failure = failed_.exchange(false) ? failure_ : nullptr;
  ++served_ticket_;
  served_ticket_.notify_all();
  if (failure) std::rethrow_exception(failure);
}

void ThreadPool::run_together(std::span<const uint32_t> task_counts, const Task& task) {
  task_counts_ = task_counts;
  task_ = &task;
  finished_.store(0);
  for (auto& share : shares_) share.store(0);
  ++epoch_;
  epoch_.notify_all();
  walk(0);
  ++epoch_;
  wait_until([&] { return inside_ == 0; });
}

void ThreadPool::work(size_t thread) {
  // Long enough to stay awake while a token is sampled, short enough to cost nothing when idle.
  constexpr std::chrono::milliseconds kStayAwake{1};
  for (uint32_t seen = 0; !stopping_;) {
    const auto deadline = std::chrono::steady_clock::now() + kStayAwake;
    wait_until([&] { return epoch_ != seen || std::chrono::steady_clock::now() > deadline; });
    epoch_.wait(seen);
    ++inside_;
    seen = epoch_;
    if (seen % 2 == 1) walk(thread);
    --inside_;
  }
}

void ThreadPool::walk(size_t thread) {
  uint64_t target = 0;
  for (size_t phase = 0; phase < task_counts_.size(); ++phase) {
    target += task_counts_[phase];
    const auto complete = [&] { return finished_.load(std::memory_order_acquire) >= target; };
    for (size_t offset = 0; offset < size() && !complete(); ++offset) {
      const size_t count = drain((thread + offset) % size(), phase, thread);
      if (count != 0) finished_.fetch_add(count, std::memory_order_release);
    }
    wait_until(complete);
  }
}

size_t ThreadPool::drain(size_t owner, size_t phase, size_t thread) {
  const auto start_of = [&](size_t share) {
    return (task_counts_[phase] * share + size() - 1) / size();
  };
  const size_t first = start_of(owner);
  const uint64_t begin = uint64_t{phase} << 32;
  const uint64_t end = begin + (start_of(owner + 1) - first);
  size_t count = 0;
  uint64_t seen = shares_[owner].load(std::memory_order_relaxed);
  for (uint64_t next = 0; (next = std::max(seen, begin)) < end;) {
    if (!shares_[owner].compare_exchange_weak(seen, next + 1, std::memory_order_relaxed)) continue;
    seen = next + 1;
    ++count;
    try {
      if (!failed_.load(std::memory_order_relaxed)) (*task_)(phase, first + (next - begin), thread);
    } catch (...) {
      if (!failed_.exchange(true)) failure_ = std::current_exception();
    }
  }
  return count;
}

}  // namespace tensai
