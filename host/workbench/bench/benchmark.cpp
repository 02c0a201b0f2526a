#include "host/workbench/bench/benchmark.hpp"

#include <map>
#include <random>

#include "host/core/support/fail.hpp"
#include "host/inference/model/stopwatch.hpp"

namespace tensai {
namespace {

// The part of a node's weight, of this size, that one token uses.
size_t used_part(const Node& node, size_t size) {
  if (!traits_of(node).routed) return size;
  return size / node.input("weight").shape[0] * node.input("routes").width();
}

size_t bytes_read_per_pass(const Plan& plan) {
  std::map<uint32_t, const Node*> readers;
  for (const Node& node : plan.graph.nodes) {
    for (const Operand* input : node.inputs()) readers[input->id] = &node;
  }
  size_t bytes = 0;
  for (const PlacedWeight& placed : plan.placement.weights) {
    const Node& reader = *readers.at(placed.id);
    if (traits_of(reader).lookup) continue;  // a row a token
    bytes += used_part(reader,
                       placed.bytes != 0 ? placed.bytes : plan.graph.weights.at(placed.id).bytes());
  }
  return bytes;
}

size_t ops_per_token(const Graph& graph) {
  size_t ops = 0;
  for (const Node& node : graph.nodes) {
    if (is_matmul(node) && node.result.kind == Kind::tokens) {
      ops += 2 * used_part(node, node.input("weight").size());
    }
  }
  return ops;
}

std::string gpu_names(const Placement& placement) {
  std::string names;
  for (const DeviceHandle& device : placement.devices) {
    if (device.is_gpu()) names += text(names.empty() ? "" : ", ", device.table->name);
  }
  return names;
}

class Benchmark {
 public:
  Benchmark(Engine& engine, const BenchmarkOptions& options) : engine_(engine), options_(options) {}

  Speed prefill() {
    return repeat(options_.prompt_tokens, [&] {
      const std::vector<Token> prompt = random_tokens(options_.prompt_tokens);
      Sequence sequence = engine_.start();
      const Stopwatch watch;
      engine_.read(sequence, prompt);
      return watch.seconds();
    });
  }

  Speed decode() {
    // Forks would share their pages, and so read less memory than real dialogues do.
    std::vector<Sequence> sequences;
    while (sequences.size() < options_.sequences) {
      Sequence& sequence = sequences.emplace_back(engine_.start());
      if (options_.depth != 0) engine_.read(sequence, random_tokens(options_.depth));
      sequence.snapshot();
    }
    return repeat(options_.decoded_tokens * options_.sequences, [&] {
      for (Sequence& sequence : sequences) sequence.rewind(options_.depth);
      const Stopwatch watch;
      for (size_t step = 0; step < options_.decoded_tokens; ++step) advance(sequences);
      return watch.seconds();
    });
  }

 private:
  std::vector<Token> random_tokens(size_t count) {
    std::vector<Token> tokens(count);
    for (Token& token : tokens) {
      token = static_cast<Token>(random_() % engine_.plan().graph.vocabulary);
    }
    return tokens;
  }

  void advance(std::span<Sequence> sequences) {
    const std::vector<Token> tokens = random_tokens(sequences.size());
    std::vector<Feed> feeds;
    for (Sequence& sequence : sequences) {
      // As a greedy reply would.
      feeds.push_back({.sequence = &sequence, .tokens = {&tokens[feeds.size()], 1}, .top = 1});
    }
    engine_.step(feeds);
  }

  Speed repeat(size_t tokens, const std::function<double()>& timed_run) const {
    timed_run();
    std::vector<double> speeds(options_.repetitions);
    for (double& speed : speeds) speed = static_cast<double>(tokens) / timed_run();
    std::ranges::sort(speeds);
    const double median = (speeds[(speeds.size() - 1) / 2] + speeds[speeds.size() / 2]) / 2;
    return {median, speeds.front(), speeds.back()};
  }

  Engine& engine_;
  BenchmarkOptions options_;
  std::mt19937 random_{1};
};

}  // namespace

BenchmarkResult run_benchmark(const ModelOptions& model_options, const BenchmarkOptions& options,
                              const Log& log) {
  ModelOptions unpacked = model_options;
  unpacked.plan.cache.least_bytes = SIZE_MAX;  // writing it would compete with the timed runs
  OpenedModel model(unpacked, log);
  const auto check_fits = [&](std::string_view work, size_t tokens, std::string_view flags) {
    if (tokens <= model.plan().context) return;
    fail("the {} needs {} tokens and the context holds {}: lower {}, or raise -ctx", work, tokens,
         model.plan().context, flags);
  };
  check_fits("prefill", options.prompt_tokens, "-p");
  if (options.decoded_tokens != 0) {
    check_fits("decode", options.depth + options.decoded_tokens, "-depth or -n");
  }

  BenchmarkResult result{.backends = model.plan().placement.backends(),
                         .gpus = gpu_names(model.plan().placement),
                         .precision = model.plan().precision.chosen,
                         .threads = model.engine().threads(),
                         .weight_bytes = bytes_read_per_pass(model.plan()),
                         .ops_per_token = ops_per_token(model.plan().graph)};
  Benchmark benchmark(model.engine(), options);
  if (options.prompt_tokens != 0) result.prefill = benchmark.prefill();
  if (options.decoded_tokens != 0) result.decode = benchmark.decode();
  return result;
}

}  // namespace tensai
