#pragma once

#include <optional>

#include "host/generate/model.hpp"

namespace tensai {

struct BenchmarkOptions {
  size_t prompt_tokens;   // 0 skips the prefill
  size_t decoded_tokens;  // by each sequence; 0 skips the decode
  size_t repetitions;     // after one to warm up
  size_t depth;           // tokens that each sequence holds before the decode
  size_t sequences;       // that decode together
};

// In tokens a second.
struct Speed {
  double median;
  double lowest;
  double highest;
};

struct BenchmarkResult {
  std::optional<Speed> prefill;
  std::optional<Speed> decode;  // of all sequences together
  size_t weight_bytes = 0;      // that one pass reads
  size_t ops_per_token = 0;     // two a multiply-add, in the products that run on every token
};

// Feeds the same random ids on every run, and samples nothing.
BenchmarkResult run_benchmark(OpenedModel& model, const BenchmarkOptions& options);

}  // namespace tensai
