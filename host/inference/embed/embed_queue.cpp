#include "host/inference/embed/embed_queue.hpp"

namespace tensai {

EmbedQueue::EmbedQueue(Embedder& embedder, size_t most_jobs)
    : embedder_(embedder),
      most_jobs_(most_jobs),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

bool EmbedQueue::submit(EmbedJob job) {
  const std::scoped_lock lock(mutex_);
  if (started_jobs_ + arrivals_.size() >= most_jobs_) return false;
  arrivals_.push_back({std::move(job)});
  arrived_.notify_one();
  return true;
}

void EmbedQueue::run(const std::stop_token& stop) {
  std::list<Work> works;
  while (!stop.stop_requested()) {
    {
      std::unique_lock lock(mutex_);
      arrived_.wait(lock, stop, [&] { return !works.empty() || !arrivals_.empty(); });
      works.splice(works.end(), arrivals_);
      started_jobs_ = works.size();
    }
    works.remove_if([](const Work& work) { return work.job.wants_stop(); });
    std::list<Work> ended;
    try {
      ended = advance(works);
    } catch (const std::exception& error) {
      for (Work& work : works) work.error = error.what();
      ended.swap(works);
    }
    // A client that has its answer may ask again at once, and must find its place free.
    {
      const std::scoped_lock lock(mutex_);
      started_jobs_ = works.size();
    }
    for (Work& work : ended) report(work);
  }
}

std::list<EmbedQueue::Work> EmbedQueue::advance(std::list<Work>& works) {
  constexpr size_t kRoundTokens = 2048;
  std::vector<EmbedText> texts;
  for (Work& work : works) {
    for (size_t tokens = 0;
         work.taken < work.job.texts.size() && tokens <= kRoundTokens / works.size();) {
      tokens += texts.emplace_back(std::move(work.job.texts[work.taken++])).tokens.size();
    }
  }
  std::vector<Embedding> vectors = embedder_.embed(texts);
  auto vector = vectors.begin();
  std::list<Work> ended;
  for (auto next = works.begin(); next != works.end();) {
    const auto work = next++;
    while (work->vectors.size() < work->taken) work->vectors.push_back(std::move(*vector++));
    if (work->taken == work->job.texts.size()) ended.splice(ended.end(), works, work);
  }
  return ended;
}

void EmbedQueue::report(Work& work) {
  try {
    if (!work.error) work.job.on_done(std::move(work.vectors));
  } catch (const std::exception& error) {
    work.error = error.what();
  }
  if (work.error) work.job.on_error(*work.error);
}

}  // namespace tensai
