#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>

#include "host/core/support/wire.hpp"
#include "host/workbench/bench/benchmark.hpp"

namespace tensai {
namespace {

struct Report {
  std::string error;
  BenchmarkResult result;

  void fields(auto& wire) {
    wire(error, result.backends, result.gpus, result.precision, result.threads, result.prefill,
         result.decode, result.weight_bytes, result.ops_per_token);
  }
};

[[noreturn]] void report_to(int pipe, const std::function<BenchmarkResult()>& run) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  Report report;
  try {
    report.result = run();
  } catch (const std::exception& error) {
    report.error = error.what();
  }
  WireWriter writer;
  writer(report);
  const std::string& bytes = writer.bytes();
  _exit(write(pipe, bytes.data(), bytes.size()) == std::ssize(bytes) ? 0 : 1);
}

std::string read_to_end(int pipe) {
  std::string bytes;
  std::array<char, 4096> block{};
  for (ssize_t count = 0; (count = read(pipe, block.data(), block.size())) > 0;) {
    bytes.append(block.data(), count);
  }
  return bytes;
}

// In a child process, so that one run's memory and drivers cannot slow the next.
BenchmarkResult run_benchmark_apart(const ModelOptions& model_options,
                                    const BenchmarkOptions& options, const Log& log) {
  std::array<int, 2> ends{};
  const pid_t child = pipe(ends.data()) == 0 ? fork() : -1;
  if (child < 0) fail("cannot start a process to time: {}", std::strerror(errno));
  if (child == 0) report_to(ends[1], [&] { return run_benchmark(model_options, options, log); });
  close(ends[1]);
  const std::string bytes = read_to_end(ends[0]);
  close(ends[0]);
  int status = 0;
  waitpid(child, &status, 0);
  if (WIFSIGNALED(status)) fail("the timed process ended: {}", strsignal(WTERMSIG(status)));
  auto report = WireReader(bytes).take<Report>();
  if (!report.error.empty()) throw Error(report.error);
  return std::move(report.result);
}

}  // namespace

std::vector<BenchmarkResult> benchmark_devices(ModelOptions model, const BenchmarkOptions& options,
                                               const Log& log) {
  PlanOptions& plan = model.plan;
  if (plan.gpus != GpuUse::discrete || !plan.backends.empty() || plan.open_remote) {
    return {run_benchmark(model, options, log)};
  }
  ModelOptions on_cpu = model;
  on_cpu.plan.gpus = GpuUse::none;
  on_cpu.plan.place.gpu_layers = 0;
  std::vector results{run_benchmark_apart(on_cpu, options, log)};
  plan.gpus = GpuUse::hardware;
  plan.precision = results[0].precision;
  try {
    results.push_back(run_benchmark_apart(model, options, log));
  } catch (const Error& error) {
    log.notice(fmt::format("no GPU row: {}", error.what()));
  }
  return results;
}

}  // namespace tensai
