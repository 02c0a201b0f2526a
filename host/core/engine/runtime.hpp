#pragma once

#include <filesystem>
#include <mutex>
#include <optional>

#include "host/core/platform/memory_budget.hpp"
#include "host/core/scheduler/thread_pool.hpp"
#include "registry/registry.hpp"

namespace tensai {

struct RuntimeOptions {
  std::vector<std::filesystem::path> plugin_folders;  // searched first
  size_t threads = 0;                                 // 0: the usable physical cores
  size_t memory_bytes = 0;                            // 0: what is free now
};

// What the models of a process share. They may be opened, run and closed on different threads.
class Runtime {
 public:
  explicit Runtime(const RuntimeOptions& options);

  // The registry opens plugins as they are needed, so one thread has it at a time.
  template <class Use>
  decltype(auto) with_registry(Use use) {
    const std::scoped_lock lock(registry_mutex_);
    return use(registry_);
  }
  // Its threads start with the first call.
  ThreadPool& pool();
  // The ledger of RAM, for weights, activations, sequence state, and a server's bodies and answers.
  MemoryBudget& memory() { return memory_; }

 private:
  std::mutex registry_mutex_;
  Registry registry_;
  size_t threads_;
  std::once_flag pool_started_;
  std::optional<ThreadPool> pool_;
  MemoryBudget memory_;
};

}  // namespace tensai
