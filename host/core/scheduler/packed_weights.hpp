#pragma once

#include <map>

#include "host/core/platform/mapped_files.hpp"
#include "host/core/scheduler/placement.hpp"
#include "host/core/scheduler/thread_pool.hpp"

namespace tensai {

// Differs whenever the model's files, this program or a backend does. Nothing if that can't be
// told.
std::optional<std::string> stamp_of_sources(const Graph& graph, const Placement& placement);
// All that decides a weight's values, besides the files.
std::string describe_recipe(const Weight& weight);

// Every weight in the layout that its device chose. Each is converted a few rows at a time, so the
// stored model never has to fit in memory.
class PackedWeights {
 public:
  // Weights that the cache lacks are written to it while they are in use, and the destructor waits
  // for that.
  PackedWeights(const Graph& graph, const Placement& placement, ThreadPool& pool);

  const void* find(uint32_t id, size_t device) const;
  // Of the checkpoint and the cache entry, from which every step reads.
  const MappedFileWatch& files() const { return *files_; }

 private:
  Mapping memory_;
  Mapping computed_;  // apart, so that a model has one cache entry whatever its adapters
  std::optional<MappedFileWatch> files_;
  std::map<std::pair<uint32_t, size_t>, const void*> addresses_;
  std::jthread writer_;
};

}  // namespace tensai
