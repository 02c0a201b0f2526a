#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <functional>
#include <span>
#include <thread>
#include <vector>

namespace tensai {

// The process's compute threads. A run is a list of phases, each of tasks that may go in any order.
// Each thread starts on its own share of a phase's tasks, so that it streams through memory, and
// then helps the others. A phase ends when its tasks are done, not when all threads have arrived,
// so a thread without a core holds nobody up.
//
// These invariants make it correct without a lock:
// - A share only grows during a run. A task is taken by the one compare-and-swap that raises its
//   share, so it runs once. A late thread cannot take a task of a past phase: the phase is in the
//   share's high bits.
// - `finished_` counts the tasks done in all phases so far. It is raised with release order and
//   read with acquire order, so a phase sees all that earlier phases wrote.
// - A worker raises `inside_` before it reads `epoch_`, and `run` closes the epoch before it reads
//   `inside_`, all in sequentially consistent order. So once `run` returns, no worker holds the
//   tasks of that run.
class ThreadPool {
 public:
  using Task = std::function<void(size_t phase, size_t task, size_t thread)>;

  // The calling thread is one of them.
  explicit ThreadPool(size_t threads);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool() { stop(); }

  size_t size() const { return shares_.size(); }

  // Runs the phases in order. After an exception the remaining tasks are skipped, and it is thrown
  // here. Callers on different threads take turns, in the order of their arrival.
  void run(std::span<const uint32_t> task_counts, const Task& task);

 private:
  template <class Value>
  struct alignas(128) Alone : std::atomic<Value> {};

  void run_together(std::span<const uint32_t> task_counts, const Task& task);
  void stop();
  void work(size_t thread);
  void walk(size_t thread);
  size_t drain(size_t owner, size_t phase, size_t thread);

  // For each thread: the phase it is in, and how many of its tasks there have been taken.
  std::vector<Alone<uint64_t>> shares_;
  Alone<uint64_t> finished_{};
  Alone<uint32_t> inside_{};
  Alone<uint32_t> epoch_{};  // odd while a run is open
  std::atomic<uint32_t> next_ticket_ = 0;
  std::atomic<uint32_t> served_ticket_ = 0;  // of the caller whose turn it is
  std::atomic<bool> stopping_ = false;
  std::atomic<bool> failed_ = false;
  std::exception_ptr failure_;
  std::span<const uint32_t> task_counts_;
  const Task* task_ = nullptr;
  std::vector<std::jthread> workers_;
};

}  // namespace tensai
