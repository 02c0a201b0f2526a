#include "cli/command.hpp"
#include "cli/json.hpp"
#include "cli/model_flags.hpp"
#include "cli/output.hpp"
#include "host/workbench/bench/benchmark.hpp"

namespace tensai::cli::bench_command {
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

std::string ratio(const std::optional<Speed>& gpu, const std::optional<Speed>& cpu) {
  return gpu && cpu ? fmt::format("{:.2f}x", gpu->median / cpu->median) : "-";
}

Json to_json(const BenchmarkResult& result) {
  return Json::object({{"backend", result.backends},
                       {"gpu", result.gpus.empty() ? Json() : Json(result.gpus)},
                       {"prefill", median(result.prefill)},
                       {"decode", median(result.decode)},
                       {"prefill_range", range(result.prefill)},
                       {"decode_range", range(result.decode)},
                       {"threads", result.threads},
                       {"weight_bytes", result.weight_bytes},
                       {"ops_per_token", result.ops_per_token}});
}

Table to_table(std::span<const BenchmarkResult> results) {
  Table table{{"backend", "threads", "prefill tokens/s", "decode tokens/s"}};
  for (const BenchmarkResult& result : results) {
    table.push_back({result.backends + (result.gpus.empty() ? "" : " (" + result.gpus + ")"),
                     std::to_string(result.threads), cell(result.prefill), cell(result.decode)});
  }
  if (results.size() == 2) {
    table.push_back({"gpu/cpu", "", ratio(results[1].prefill, results[0].prefill),
                     ratio(results[1].decode, results[0].decode)});
  }
  return table;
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
  const std::vector<BenchmarkResult> results =
      benchmark_devices(model_options(arguments), options, make_log(arguments));
  if (!arguments.has(kJson)) return print_table(to_table(results));
  std::vector<Json> rows;
  std::ranges::transform(results, std::back_inserter(rows), to_json);
  print_line(Json(rows).text());
}

const bool kAdded = add_command(
    {.name = "bench",
     .summary = "Time prefill and decode on random tokens, on the CPU and on the GPU.",
     .flags = {{kPrefill, kDecode, kRepetitions, kDepth, kParallel, kJson}, model_flags()},
     .run = bench});

}  // namespace
}  // namespace tensai::cli::bench_command
