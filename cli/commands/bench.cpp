#include "cli/command.hpp"
#include "cli/json.hpp"
#include "cli/model_flags.hpp"
#include "cli/output.hpp"
#include "host/measure/benchmark.hpp"

namespace tensai::cli {
namespace {

constexpr Flag kPrefill{"p", "N", "tokens to prefill; 0 skips that", "512"};
constexpr Flag kDecode{"n", "N", "tokens for each sequence to decode; 0 skips that", "32"};
constexpr Flag kRepetitions{"r", "N", "timed runs, after one to warm up", "5"};
constexpr Flag kDepth{"depth", "N", "tokens in each sequence before the decode", "0"};
constexpr Flag kParallel{"parallel", "N", "sequences that decode together", "1"};

Json median(const std::optional<Speed>& speed) { return speed ? Json(speed->median) : Json(); }

Json range(const std::optional<Speed>& speed) {
  return speed ? Json(std::vector{speed->lowest, speed->highest}) : Json();
}

std::string cell(const std::optional<Speed>& speed) {
  return speed ? fmt::format("{:.1f} ({:.1f}-{:.1f})", speed->median, speed->lowest, speed->highest)
               : "-";
}

void bench(const Arguments& arguments) {
  const BenchmarkOptions options{.prompt_tokens = arguments.count(kPrefill, 0),
                                 .decoded_tokens = arguments.count(kDecode, 0),
                                 .repetitions = arguments.count(kRepetitions, 1, 100'000),
                                 .depth = arguments.count(kDepth, 0),
                                 .sequences = arguments.count(kParallel, 1, 4096)};
  if (options.prompt_tokens + options.decoded_tokens == 0) {
    fail_usage("-p 0 with -n 0 leaves nothing to time");
  }
  ModelOptions uncached = model_options(arguments);
  uncached.plan.cache = {};  // writing it would compete with the timed runs
  OpenedModel model(uncached, make_log(arguments));
  const BenchmarkResult result = run_benchmark(model, options);
  const std::string backend = model.plan().placement.backends();
  const size_t threads = model.engine().threads();

  if (arguments.has(kJson)) {
    const Json row = Json::object({{"backend", backend},
                                   {"prefill", median(result.prefill)},
                                   {"decode", median(result.decode)},
                                   {"prefill_range", range(result.prefill)},
                                   {"decode_range", range(result.decode)},
                                   {"threads", threads},
                                   {"weight_bytes", result.weight_bytes},
                                   {"ops_per_token", result.ops_per_token}});
    print_line(Json(std::vector<Json>{row}).text());
    return;
  }
  print_table({{"backend", "threads", "prefill tokens/s", "decode tokens/s"},
               {backend, std::to_string(threads), cell(result.prefill), cell(result.decode)}});
}

const bool kAdded = add_command(
    {.name = "bench",
     .summary = "Time prefill and decode on random tokens.",
     .flags = {{kPrefill, kDecode, kRepetitions, kDepth, kParallel, kJson}, model_flags()},
     .run = bench});

}  // namespace
}  // namespace tensai::cli
