#include "host/workbench/conformance/self_test.hpp"

#include <cmath>
#include <fstream>
#include <random>

#include "host/core/engine/engine.hpp"
#include "host/core/quantization/quantization.hpp"
#include "host/core/support/fail.hpp"
#include "host/workbench/conformance/sketch.hpp"

namespace tensai::conformance {
namespace {

constexpr size_t kWidth = 256;
constexpr size_t kHeadDim = 64;
constexpr size_t kHeads = kWidth / kHeadDim;
constexpr size_t kExperts = 4;
constexpr size_t kPromptTokens = 70;  // more than a page
constexpr size_t kTokens = kPromptTokens + 2;
// Of a row's length. Rounding activations to int8, as the CPU does, accounts for 0.01 or so.
constexpr double kMostError = 0.1;

struct TrialWeight {
  const char* name;
  const char* encoding;
  Shape shape{kWidth, kWidth};
  float spread = 0.2F;
};

// In the commonest encodings.
void add_weights(Sketch& sketch) {
  const std::vector<TrialWeight> weights{{"table", "F32", {kTokens, kWidth}, 1},
                                         {"queries", "Q8_0"},
                                         {"keys", "F16", {2 * kHeadDim, kWidth}},
                                         {"values", "Q4_0", {2 * kHeadDim, kWidth}},
                                         {"mix", "BF16"},
                                         {"gate", "Q4_K"},
                                         {"up", "Q5_K"},
                                         {"down", "Q6_K"},
                                         {"experts", "Q8_0", {kExperts, kWidth, kWidth}},
                                         {"delta_keys", "Q8_0"},
                                         {"delta_values", "Q8_0"},
                                         {"beta", "F32", {kHeads, kWidth}}};
  for (const TrialWeight& weight : weights) {
    std::vector<float> values(element_count(weight.shape));
    std::uniform_real_distribution<float> draw(-weight.spread, weight.spread);
    for (float& value : values) value = draw(sketch.random);
    const Encoding& encoding = *find_encoding(weight.encoding);
    std::string bytes(encoding.bytes(values.size()), 0);
    round_rows(values, encoding, reinterpret_cast<std::byte*>(bytes.data()));
    sketch.add_bytes(weight.name, weight.shape, encoding.name, std::move(bytes));
  }
}

Value project(const Value& x, const char* name) {
  return linear(x, Sketch::weight(*x.model, name));
}

Value heads(const Value& x, const char* name) {
  const Value all = project(x, name);
  return reshape(all, {all.size() / kHeadDim, kHeadDim});
}

Value attention(const Value& x) {
  Rope rope{.frequencies = {1}};
  while (rope.frequencies.size() < kHeadDim / 2) {
    rope.frequencies.push_back(rope.frequencies.back() * 0.75);
  }
  const Value queries = rotate(heads(x, "queries"), rope);
  const Value keys = rotate(heads(x, "keys"), rope);
  return project(attend(queries, remember(keys, heads(x, "values")), {.scale = 0.25}), "mix");
}

Value feed_forward(const Value& x) {
  const Value gate = unary("silu", project(x, "gate"));
  return project(gate * project(x, "up"), "down");
}

Value expert_layer(const Value& x) {
  const Value routes = route(slice(x, 0, kExperts), 2, false);
  return expert_sum(expert_linear(x, routes, Sketch::weight(*x.model, "experts")), routes);
}

Value delta_net(const Value& x) {
  const Value keys = norm(heads(x, "delta_keys"), {.kind = "l2", .epsilon = 1e-6});
  const Value values = heads(x, "delta_values");
  const Value beta = unary("sigmoid", project(x, "beta"));
  return flatten(gated_delta(
      {.queries = keys, .keys = keys, .values = values, .log_decay = beta * -0.2, .beta = beta}));
}

// Each layer reads the embedding, so that rounding cannot add up or change the chosen experts.
Value describe(Model& model) {
  const Value x = Sketch::input(model, "table");
  const auto normed = [](const Value& result) { return norm(result, {.epsilon = 1e-6}); };
  Value sum = normed(attention(x));
  for (size_t layer = 0; const auto block : {feed_forward, expert_layer, delta_net}) {
    model.begin_layer(++layer);
    sum = sum + normed(block(x));
  }
  return sum;
}

// The rows of a prompt and of a few single tokens, which take different kernels.
std::vector<float> run_trial(const Graph& graph, std::deque<DeviceHandle> devices,
                             const PackCacheOptions& cache) {
  Plan plan{.context = kTokens, .graph = graph};
  DeviceOrder order(std::move(devices));
  plan.placement = place(graph, order, kTokens);
  if (plan.placement.devices.front().table != order.at(0)->table) {
    fail("{}", plan.placement.layers.front().reason);
  }
  plan.placement.cache = cache;
  Engine engine(std::move(plan), {.threads = 1, .state_bytes = size_t{1} << 20});
  std::vector<Token> tokens(kTokens);
  std::iota(tokens.begin(), tokens.end(), 0);
  Sequence sequence = engine.start();
  std::vector<float> rows;
  for (size_t count = kPromptTokens; sequence.size() < kTokens; count = 1) {
    const Feed feed{&sequence, std::span(tokens).subspan(sequence.size(), count), count};
    std::ranges::copy(engine.step(feed).values, std::back_inserter(rows));
  }
  return rows;
}

// Of the row that differs most, relative to its length.
double compare_with_cpu(const DeviceHandle& gpu, Registry& registry,
                        const PackCacheOptions& cache) {
  const std::string generic = "cpu-generic";
  const DeviceHandle cpu = *DeviceOrder(registry, {&generic, 1}).at(0);
  Sketch sketch;
  add_weights(sketch);
  const Graph graph = sketch.graph(describe);
  const std::vector<float> found = run_trial(graph, {gpu, cpu}, cache);
  const std::vector<float> expected = run_trial(graph, {cpu}, cache);
  double worst = 0;
  for (size_t first = 0; first < expected.size(); first += kWidth) {
    double error = 0;
    double length = 0;
    for (size_t index = first; index < first + kWidth; ++index) {
      error += std::pow(found[index] - expected[index], 2);
      length += std::pow(expected[index], 2);
    }
    worst = std::max(worst, std::isfinite(error) ? std::sqrt(error / length) : 1);
  }
  return worst;
}

std::filesystem::path record_of(const DeviceHandle& gpu, const PackCacheOptions& cache) {
  if (cache.folder.empty()) return {};
  const char* revision = gpu.table->revision != nullptr ? gpu.table->revision : "";
  const std::string key =
      text(gpu.table->name, '\n', revision, '\n', Mapping::of_file(gpu.library).stamp());
  return cache.device_folder() / ("self-test-" + hash_of(key));
}

}  // namespace

std::string self_test(const DeviceHandle& gpu, Registry& registry, const PackCacheOptions& cache) {
  double error = 0;
  try {
    const std::filesystem::path record = record_of(gpu, cache);
    if (!(std::ifstream(record) >> error)) {
      error = compare_with_cpu(gpu, registry, cache);
      if (cache.detail) {
        cache.detail(fmt::format("self-test: {} differs from the CPU by {:.1f}%", gpu.table->name,
                                 100 * error));
      }
      std::error_code unwritable;
      std::filesystem::create_directories(record.parent_path(), unwritable);
      std::ofstream(record) << error << '\n';
    }
  } catch (const Error& failure) {
    // Not recorded: the device may only be busy.
    return text("could not run its self-test: ", failure.what());
  }
  if (error <= kMostError) return "";
  return fmt::format(
      "failed its self-test, with results {:.0f}% off the CPU's; a newer driver may help, and -cpu "
      "hides this note",
      100 * error);
}

}  // namespace tensai::conformance
