#pragma once

#include <optional>
#include <vector>

#include "host/inference/model/model.hpp"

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
  std::string backends;
  std::string gpus;  // their names; empty for none
  Precision precision = Precision::automatic;
  size_t threads = 0;
  std::optional<Speed> prefill;
  std::optional<Speed> decode;  // of all sequences together
  size_t weight_bytes = 0;      // that one pass reads
  size_t ops_per_token = 0;     // two a multiply-add, in the products that run on every token
};

// Feeds the same random ids on every run, and samples nothing.
BenchmarkResult run_benchmark(const ModelOptions& model_options, const BenchmarkOptions& options,
                              const Log& log);

// One result for the devices that the options name, or else the CPU's and any GPU's, each from a
// child process. Call it before any thread is started.
std::vector<BenchmarkResult> benchmark_devices(ModelOptions model, const BenchmarkOptions& options,
                                               const Log& log);

}  // namespace tensai
