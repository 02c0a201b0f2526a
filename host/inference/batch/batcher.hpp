#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "host/inference/batch/continuous_batch.hpp"

namespace tensai {

// Steps a ContinuousBatch on a thread of its own. Any thread may call it.
class Batcher {
 public:
  // `queue` jobs may wait, beyond those that can run.
  Batcher(Engine& engine, const BatchOptions& options, size_t queue);

  // Takes all of them, and calls `on_accept` before any starts; or none, if the queue is full. With
  // nothing else to do it takes any number.
  bool submit(std::vector<Job> jobs, const std::function<void()>& on_accept);

  // As of the last step.
  BatchStats stats() const;

 private:
  void run(const std::stop_token& stop);

  ContinuousBatch batch_;
  size_t most_jobs_;
  mutable std::mutex mutex_;
  std::condition_variable_any arrived_;
  std::vector<Job> arrivals_;
  BatchStats stats_;
  std::jthread thread_;
};

}  // namespace tensai
