#pragma once

#include <condition_variable>
#include <functional>
#include <list>
#include <mutex>
#include <thread>

#include "host/inference/embed/embedder.hpp"

namespace tensai {

// Its functions are called on the queue's thread. It ends with `on_done` or `on_error`, unless it
// wants to stop.
struct EmbedJob {
  std::vector<EmbedText> texts;
  std::function<bool()> wants_stop;
  std::function<void(std::vector<Embedding>)> on_done;
  std::function<void(std::string_view)> on_error;
};

// Runs an embedder on a thread of its own. Jobs share passes, and a long one holds up no other.
class EmbedQueue {
 public:
  // The embedder must outlive it.
  EmbedQueue(Embedder& embedder, size_t most_jobs);

  // False if the queue is full.
  bool submit(EmbedJob job);

 private:
  struct Work {
    EmbedJob job;
    std::vector<Embedding> vectors;
    size_t taken = 0;  // texts that have gone into a pass
    std::optional<std::string> error;
  };

  void run(const std::stop_token& stop);
  // Runs one round, and takes out the works that it ends.
  std::list<Work> advance(std::list<Work>& works);
  static void report(Work& work);

  Embedder& embedder_;
  size_t most_jobs_;
  mutable std::mutex mutex_;
  std::condition_variable_any arrived_;
  std::list<Work> arrivals_;
  size_t started_jobs_ = 0;
  std::jthread thread_;
};

}  // namespace tensai
