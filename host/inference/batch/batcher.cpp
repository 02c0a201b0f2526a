#include "host/inference/batch/batcher.hpp"

namespace tensai {

Batcher::Batcher(Engine& engine, const BatchOptions& options, size_t queue)
    : batch_(engine, options),
      most_jobs_(options.parallel + queue),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

bool Batcher::submit(std::vector<Job> jobs, const std::function<void()>& on_accept) {
  const std::scoped_lock lock(mutex_);
  const size_t present = stats_.running + stats_.waiting + arrivals_.size();
  if (present != 0 && present + jobs.size() > most_jobs_) return false;
  on_accept();
  std::ranges::move(jobs, std::back_inserter(arrivals_));
  arrived_.notify_one();
  return true;
}

BatchStats Batcher::stats() const {
  const std::scoped_lock lock(mutex_);
  BatchStats stats = stats_;
  stats.waiting += arrivals_.size();
  return stats;
}

void Batcher::run(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    {
      std::unique_lock lock(mutex_);
      arrived_.wait(lock, stop, [&] { return !batch_.idle() || !arrivals_.empty(); });
      for (Job& job : arrivals_) batch_.add(std::move(job));
      arrivals_.clear();
      stats_ = batch_.stats();
    }
    batch_.advance();
    // A client that has its answer may ask again at once, and must find its place free.
    {
      const std::scoped_lock lock(mutex_);
      stats_ = batch_.stats();
    }
    batch_.report();
  }
}

}  // namespace tensai
