#include "host/engine/self_test.hpp"

#include <sys/mman.h>

#include <cmath>
#include <fstream>
#include <random>

#include "host/engine/engine.hpp"
#include "host/support/fail.hpp"

namespace tensai {
namespace {

constexpr size_t kWidth = 256;
constexpr size_t kHeadDim = 64;
constexpr size_t kHeads = kWidth / kHeadDim;
constexpr size_t kExperts = 4;
constexpr size_t kPromptTokens = 70;  // more than a page
constexpr size_t kTokens = kPromptTokens + 2;
// Of a row's length. Rounding activations to int8, as the CPU does, accounts for 0.01 or so.
constexpr double kMostError = 0.1;

// One layer each of attention, a feed-forward, experts and a delta net, in the commonest encodings.
class TrialModel {
 public:
  TrialModel() {
    const Operand x = add("embed", {{"table", weight({kTokens, kWidth}, "F32", 1)}}, {kWidth});
    // Each reads the embedding, so that rounding cannot add up or change the chosen experts.
    Operand sum = attention(x);
    for (const auto block : {&TrialModel::feed_forward, &TrialModel::experts, &TrialModel::delta}) {
      ++layer_;
      sum = binary("add", sum, rms_norm((this->*block)(x)));
    }
    graph_.output = add("take_rows", {{"x", sum}}, {kWidth}, Kind::outputs);
    graph_.vocabulary = kTokens;
  }

  const Graph& graph() const { return graph_; }

 private:
  static Numbers one(double number) { return {number}; }
  static Operand view(Operand value, Shape shape) {
    value.shape = std::move(shape);
    return value;
  }

  Operand add(std::string op, std::vector<Argument> arguments, Shape shape,
              Kind kind = Kind::tokens, std::string encoding = "") {
    Operand result{graph_.value_count++, kind, std::move(shape), std::move(encoding)};
    graph_.nodes.push_back({std::move(op), layer_, std::move(arguments), result});
    return result;
  }

  Operand weight(const Shape& shape, const std::string& encoding, float spread) {
    // Loading hands back the pages that it has read, and only shared ones keep their contents.
    const size_t bytes = element_count(shape) * sizeof(float);
    void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) throw std::bad_alloc();
    memory_.emplace_back(memory, [bytes](void* old) { munmap(old, bytes); });
    const std::span values(static_cast<float*>(memory), element_count(shape));
    std::uniform_real_distribution<float> draw(-spread, spread);
    for (float& value : values) value = draw(random_);

    tensors_.push_back({find_encoding("F32"), shape, std::as_bytes(values)});
    graph_.weights[graph_.value_count] = {
        .shape = shape, .encoding = find_encoding(encoding), .source = &tensors_.back()};
    return {graph_.value_count++, Kind::weight, shape, encoding};
  }

  Operand linear(const Operand& x, size_t outputs, const std::string& encoding) {
    return add("linear", {{"x", x}, {"weight", weight({outputs, kWidth}, encoding, 0.2F)}},
               {outputs});
  }
  Operand norm(const Operand& x, const char* kind) {
    return add("norm", {{"x", x}, {"kind", kind}, {"epsilon", one(1e-6)}}, x.shape);
  }
  Operand rms_norm(const Operand& x) { return norm(x, "rms"); }
  Operand unary(const char* function, const Operand& x) {
    return add("unary", {{"function", function}, {"x", x}}, x.shape);
  }
  Operand binary(const char* function, const Operand& a, const Operand& b) {
    return add("binary", {{"function", function}, {"a", a}, {"b", b}}, a.shape);
  }
  Operand heads(const Operand& x, size_t count, const std::string& encoding) {
    return view(linear(x, count * kHeadDim, encoding), {count, kHeadDim});
  }
  Operand rotate(const Operand& x) {
    Numbers frequencies{1};
    while (frequencies.size() < kHeadDim / 2) frequencies.push_back(frequencies.back() * 0.75);
    return add("rope", {{"x", x}, {"frequencies", frequencies}}, x.shape);
  }

  Operand attention(const Operand& x) {
    const Operand queries = rotate(heads(x, kHeads, "Q8_0"));
    const Operand keys = rotate(heads(x, 2, "F16"));
    const Operand values = heads(x, 2, "Q4_0");
    const Operand state = add(
        "kv_state", {{"heads", one(2)}, {"key_dim", one(kHeadDim)}, {"value_dim", one(kHeadDim)}},
        {2, kHeadDim, kHeadDim}, Kind::state, "F16");
    add("kv_write", {{"state", state}, {"keys", keys}, {"values", values}}, {}, Kind::none);
    const Operand mixed =
        add("attention", {{"queries", queries}, {"state", state}, {"scale", one(0.25)}},
            {kHeads, kHeadDim});
    return rms_norm(linear(view(mixed, {kWidth}), kWidth, "BF16"));
  }

  Operand feed_forward(const Operand& x) {
    const Operand gate = unary("silu", linear(x, kWidth, "Q4_K"));
    return linear(binary("multiply", gate, linear(x, kWidth, "Q5_K")), kWidth, "Q6_K");
  }

  Operand experts(const Operand& x) {
    const Operand scores =
        add("slice", {{"x", x}, {"first", one(0)}, {"count", one(kExperts)}}, {kExperts});
    const Operand routes = add("route", {{"x", scores}, {"count", one(2)}}, {2, 2});
    const Operand stack = weight({kExperts, kWidth, kWidth}, "Q8_0", 0.2F);
    const Operand each =
        add("expert_linear", {{"x", x}, {"routes", routes}, {"weight", stack}}, {2, kWidth});
    return add("expert_sum", {{"x", each}, {"routes", routes}}, {kWidth});
  }

  Operand delta(const Operand& x) {
    const Operand keys = norm(heads(x, kHeads, "Q8_0"), "l2");
    const Operand values = heads(x, kHeads, "Q8_0");
    const Operand beta = unary("sigmoid", linear(x, kHeads, "F32"));
    const Operand log_decay = add("affine", {{"x", beta}, {"scale", one(-0.2)}}, {kHeads});
    const Operand state = add("recurrent_state", {{"shape", Numbers{kHeads, kHeadDim, kHeadDim}}},
                              {kHeads, kHeadDim, kHeadDim}, Kind::state, "F32");
    return view(add("gated_delta",
                    {{"queries", keys},
                     {"keys", keys},
                     {"values", values},
                     {"log_decay", log_decay},
                     {"beta", beta},
                     {"state", state}},
                    {kHeads, kHeadDim}),
                {kWidth});
  }

  Graph graph_;
  uint32_t layer_ = 0;
  std::mt19937 random_{1};
  std::vector<std::shared_ptr<void>> memory_;
  std::deque<Tensor> tensors_;
};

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
  const TrialModel model;
  const std::vector<float> found = run_trial(model.graph(), {gpu, cpu}, cache);
  const std::vector<float> expected = run_trial(model.graph(), {cpu}, cache);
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

}  // namespace tensai
