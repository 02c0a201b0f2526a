#pragma once

#include "host/inference/batch/continuous_batch.hpp"
#include "host/server/http/http.hpp"

namespace tensai {

struct Metrics {
  size_t requests = 0;
  size_t refusals = 0;
  size_t embedded_tokens = 0;
  size_t pool_bytes = 0;
  size_t reserved_bytes = 0;
  size_t memory_bytes = 0;
  BatchStats batch;
};

// In Prometheus's text format.
HttpResponse metrics_response(const Metrics& metrics);

}  // namespace tensai
