#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <functional>
#include <span>
#include <thread>
#include <vector>

namespace tensai {

// The process's compute threads. Each starts on its own run of a phase's tasks, so that it streams
// through memory, and then helps the others. A phase ends when its tasks are done, not when all
// threads have arrived, so a thread without a core holds nobody up.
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
  // here. One caller at a time.
  void run(std::span<const uint32_t> task_counts, const Task& task);

 private:
  template <class Value>
  struct alignas(128) Alone : std::atomic<Value> {};

  void stop();
  void work(size_t thread);
  void walk(size_t thread);
  size_t drain(size_t owner, size_t phase, size_t thread);

  // For each thread: the phase it is in, and how many of its tasks there have been taken.
  std::vector<Alone<uint64_t>> shares_;
  Alone<uint64_t> finished_{};
  Alone<uint32_t> inside_{};
  Alone<uint32_t> epoch_{};  // odd while a run is open
  std::atomic<bool> stopping_ = false;
  std::atomic<bool> failed_ = false;
  std::exception_ptr failure_;
  std::span<const uint32_t> task_counts_;
  const Task* task_ = nullptr;
  std::vector<std::jthread> workers_;
};

}  // namespace tensai
