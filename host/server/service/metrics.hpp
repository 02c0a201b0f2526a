#pragma once

#include "host/inference/batch/continuous_batch.hpp"
#include "host/server/http/http.hpp"

namespace tensai {

struct PoolStats {
  size_t loaded = 0;
  size_t loads = 0;
  size_t pool_bytes = 0;
  BatchStats batch;  // of all models together; its counters include those that have left
};

struct Metrics {
  size_t requests = 0;
  size_t refusals = 0;
  size_t embedded_tokens = 0;
  size_t reserved_bytes = 0;
  size_t memory_bytes = 0;
  PoolStats models;
};

// Those that count from the start, and those that tell of now.
void add_counters(BatchStats& sum, const BatchStats& more);
void add_gauges(BatchStats& sum, const BatchStats& more);

// In Prometheus's text format.
HttpResponse metrics_response(const Metrics& metrics);

}  // namespace tensai
