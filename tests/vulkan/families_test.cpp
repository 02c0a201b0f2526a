// Whole models on the Vulkan device, against the same models on the CPU.
#include <random>

#include "tests/ops/oracle.hpp"
#include "tests/vulkan/on_vulkan.hpp"

namespace tensai::test {
namespace {

namespace fs = std::filesystem;
using oracle::close;
using oracle::exact;

// The largest error allowed in f32, as a share of the results' root mean square. A wrong RoPE base
// is more than a hundred times this.
constexpr double kMatch = 1e-3;

size_t gpu_layers_in(const Placement& placement) {
  return std::ranges::count_if(placement.layers, [&](const PlacedLayer& layer) {
    return std::ranges::any_of(layer.devices,
                               [&](size_t device) { return placement.devices[device].is_gpu(); });
  });
}

TEST(VulkanFamilies, MatchTheCpuWithAllHalfAndNoneOfTheirLayers) {
  for (const auto& entry : fs::directory_iterator(fixture(""))) {
    const fs::path& folder = entry.path();
    SCOPED_TRACE(folder.filename());
    const bool is_decoder = fs::exists(folder / "logits.npy");
    PlanOptions options{.precision = Precision::f32,
                        .context = 80,
                        .backends = {"cpu-generic"},
                        .entry = is_decoder ? "logits" : "hidden"};
    const std::vector<Token> tokens = fixture_tokens(folder.filename().string());
    LoadedModel cpu(folder / "model.gguf", options, {.threads = 1});
    const oracle::Doubles expected = exact(all_logits(cpu.engine, tokens));
    const size_t layers = cpu.engine.plan().placement.layers.size();
    for (const size_t count : {layers, layers / 2, size_t{0}}) {
      LoadedModel model(folder / "model.gguf", on_vulkan(options, count), {.threads = 1});
      // A later layer's attention follows the state that it shares.
      const size_t placed = gpu_layers_in(model.engine.plan().placement);
      EXPECT_TRUE(placed == count || (folder.filename() == "gemma4" && placed == count + 1));
      EXPECT_TRUE(close(all_logits(model.engine, tokens), expected, kMatch)) << count << " layers";
      if (!is_decoder || count != layers) continue;
      // A prompt that leaves the rest of its page to single tokens.
      Sequence sequence = model.engine.start();
      model.engine.step({&sequence, std::span(tokens).first(60), 0});
      const auto rest = all_logits(model.engine, sequence, std::span(tokens).subspan(60), 1);
      EXPECT_TRUE(close(rest, {expected.end() - std::ssize(rest), expected.end()}, kMatch));
    }
  }
}

// Sequences of random lengths and wanted rows, past several of attention's splits and a growth of
// the state.
TEST(VulkanFamilies, RaggedBatchesMatchTheCpu) {
  for (const char* name : {"gemma4", "qwen3_5-moe", "gpt-oss"}) {
    const PlanOptions options{
        .precision = Precision::f32, .context = 330, .backends = {"cpu-generic"}};
    LoadedModel cpu(fixture(name), options, {.threads = 1});
    LoadedModel gpu(fixture(name), on_vulkan(options), {.threads = 1});
    const std::vector<Token> tokens = random_tokens(330, cpu.engine.plan().graph.vocabulary, 1);
    const auto run = [&](Engine& engine) {
      std::vector<float> all;
      std::vector<Sequence> sequences;
      sequences.push_back(engine.start());
      for (std::mt19937 random(3); sequences[0].size() < 290;) {
        if (sequences.size() < 3 && sequences[0].size() > 100)
          sequences.push_back(sequences[0].fork());
        std::vector<Feed> feeds;
        for (Sequence& sequence : sequences) {
          const size_t count = feeds.empty() ? 1 + random() % 40 : 1 + random() % 2;
          feeds.push_back({&sequence, std::span(tokens).subspan(random() % 200, count),
                           random() % (count + 1)});
        }
        std::ranges::copy(engine.step(feeds).values, std::back_inserter(all));
      }
      return all;
    };
    EXPECT_TRUE(close(run(gpu.engine), exact(run(cpu.engine)), kMatch)) << name;
  }
}

double root_mean_square_error(std::span<const float> found, std::span<const float> expected) {
  double sum = 0;
  for (size_t i = 0; i < expected.size(); ++i) sum += std::pow(found[i] - expected[i], 2);
  return std::sqrt(sum / static_cast<double>(expected.size()));
}

// With quantized weights and 16-bit state, which is where the optional shaders run.
TEST(VulkanFamilies, QuantizedFilesAreAsNearTheirExactValuesAsOnTheCpu) {
  const std::vector<Token> tokens = fixture_tokens("wide");
  for (const std::string type : {"Q8_0", "Q4_K_M"}) {
    const std::vector<float> expected = read_npy(fixture("wide/logits-" + type + ".npy"));
    LoadedModel cpu(fixture("wide/" + type + ".gguf"), {.backends = {"cpu-generic"}});
    LoadedModel gpu(fixture("wide/" + type + ".gguf"), on_vulkan({}), {.threads = 1});
    const double allowed = 1.2 * root_mean_square_error(all_logits(cpu.engine, tokens), expected);
    for (const size_t chunk : {1, 5, 80}) {
      EXPECT_LT(root_mean_square_error(all_logits(gpu.engine, tokens, chunk), expected), allowed)
          << type << " in chunks of " << chunk;
    }
  }
}

}  // namespace
}  // namespace tensai::test
