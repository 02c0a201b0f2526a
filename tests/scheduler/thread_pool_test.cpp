#include "host/core/scheduler/thread_pool.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

namespace tensai {
namespace {

TEST(ThreadPool, RunsEachTaskOnceAndPhasesInOrder) {
  std::mt19937 random(1);
  for (const size_t threads : {1, 2, 3, 16}) {
    ThreadPool pool(threads);
    for (int round = 0; round < 50; ++round) {
      std::vector<uint32_t> counts(1 + random() % 20);
      std::vector<std::vector<int>> runs;
      runs.reserve(counts.size());
      for (uint32_t& count : counts) runs.emplace_back(count = random() % 40);
      std::atomic<int> early = 0;
      pool.run(counts, [&](size_t phase, size_t task, size_t thread) {
        ++runs[phase][task];
        if (thread >= threads || (phase > 0 && std::ranges::count(runs[phase - 1], 0) != 0))
          ++early;
      });
      ASSERT_EQ(early, 0);
      for (const auto& phase : runs) ASSERT_EQ(phase, std::vector<int>(phase.size(), 1));
    }
  }
}

TEST(ThreadPool, CallersTakeTurnsAndEachGetsItsOwnException) {
  ThreadPool pool(3);
  const std::vector<uint32_t> counts = {20, 20};
  const auto call = [&](bool fails) {
    for (int round = 0; round < 200; ++round) {
      std::atomic<int> done = 0;
      const auto task = [&](size_t, size_t, size_t) {
        if (fails) throw std::runtime_error("mine");
        ++done;
      };
      if (fails) {
        EXPECT_THROW(pool.run(counts, task), std::runtime_error);
      } else {
        pool.run(counts, task);
        EXPECT_EQ(done, 40);
      }
    }
  };
  const std::jthread failing(call, true);
  const std::jthread other(call, false);
  call(false);
}

TEST(ThreadPool, AnExceptionSkipsLaterPhasesAndLeavesThePoolUsable) {
  ThreadPool pool(3);
  const std::vector<uint32_t> counts = {10, 10};
  std::atomic<int> later = 0;
  const auto failing = [&](size_t phase, size_t task, size_t) {
    if (phase == 0 && task == 7) throw std::runtime_error("seven");
    later += static_cast<int>(phase);
  };
  EXPECT_THROW(pool.run(counts, failing), std::runtime_error);
  EXPECT_EQ(later, 0);
  pool.run(counts, [&](size_t, size_t, size_t) { ++later; });
  EXPECT_EQ(later, 20);
}

}  // namespace
}  // namespace tensai
