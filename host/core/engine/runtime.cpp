#include "host/core/engine/runtime.hpp"

#include "host/core/engine/plan.hpp"
#include "host/core/platform/machine.hpp"

namespace tensai {

Runtime::Runtime(const RuntimeOptions& options)
    : registry_(plugin_folders(options.plugin_folders), host_services()),
      threads_(options.threads),
      memory_(options.memory_bytes != 0 ? options.memory_bytes : free_memory()) {}

ThreadPool& Runtime::pool() {
  std::call_once(pool_started_, [&] { pool_.emplace(threads_ != 0 ? threads_ : usable_cores()); });
  return *pool_;
}

}  // namespace tensai
