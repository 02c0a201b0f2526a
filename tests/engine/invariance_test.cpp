// A row's logits do not depend on its company.
#include <random>

#include "tests/runtime/models.hpp"

namespace tensai::test {
namespace {

struct Case {
  const char* path;
  Precision precision;
};

const std::vector<Case> kCases = {
    {"wide/Q4_K_M.gguf", Precision::native},
    {"wide/Q5_K_M.gguf", Precision::native},
    {"wide/Q5_0.gguf", Precision::native},
    {"wide", Precision::q4},
    {"gpt2", Precision::q8},
    {"mistral", Precision::native},
    {"qwen3", Precision::f32},
    {"gemma4", Precision::q8},
    {"qwen3_5/model.gguf", Precision::native},
    {"qwen3_5-moe", Precision::q4},
    {"gpt-oss-mxfp4", Precision::native},
};

class Invariance : public OnBackend {
 protected:
  static PlanOptions options_for(const Case& model) {
    // Past two of attention's splits, where the model has that many positions.
    const size_t context = std::string_view(model.path) == "gpt2" ? 0 : 530;
    return {.precision = model.precision, .context = context, .backends = {GetParam()}};
  }
  static std::vector<Token> tokens_for(const Engine& engine, unsigned seed) {
    return random_tokens(engine.plan().context, engine.plan().graph.vocabulary, seed);
  }
};

TEST_P(Invariance, AnyChunkSizeAndThreadCount) {
  for (const Case& each : kCases) {
    LoadedModel alone(fixture(each.path), options_for(each), {.threads = 1});
    ASSERT_TRUE(alone.engine.plan().placement.batch_invariant());
    const std::vector<Token> tokens = tokens_for(alone.engine, 1);
    const std::vector<float> expected = all_logits(alone.engine, tokens);
    for (const auto& [chunk, threads] :
         {std::pair<size_t, size_t>{1, 2}, {5, 1}, {17, 3}, {64, 2}, {300, 7}}) {
      LoadedModel model(fixture(each.path), options_for(each), {.threads = threads});
      EXPECT_TRUE(same_bits(all_logits(model.engine, tokens, chunk), expected))
          << each.path << ", chunks of " << chunk << " on " << threads;
    }
  }
}

TEST_P(Invariance, AnyRaggedBatch) {
  for (const Case& each : kCases) {
    LoadedModel model(fixture(each.path), options_for(each));
    Engine& engine = model.engine;
    const size_t width = engine.plan().graph.output.size();
    std::vector<std::vector<Token>> texts;
    std::vector<std::vector<float>> expected;
    std::vector<Sequence> sequences;
    for (unsigned index = 0; index < 3; ++index) {
      expected.push_back(all_logits(engine, texts.emplace_back(tokens_for(engine, index))));
      sequences.push_back(engine.start());
    }
    for (std::mt19937 random(7);;) {
      std::vector<Feed> feeds;
      std::vector<float> wanted;
      for (size_t index = 0; index < texts.size(); ++index) {
        const size_t held = sequences[index].size();
        const size_t count =
            std::min(texts[index].size() - held, random() % 2 == 0 ? 1 : 1 + random() % 60);
        if (count == 0) continue;
        const size_t outputs = std::max<size_t>(feeds.empty() ? 1 : 0, random() % (count + 1));
        feeds.push_back({&sequences[index], std::span(texts[index]).subspan(held, count), outputs});
        const float* end = expected[index].data() + (held + count) * width;
        wanted.insert(wanted.end(), end - outputs * width, end);
      }
      if (feeds.empty()) break;
      ASSERT_TRUE(same_bits(engine.step(feeds).values, wanted)) << each.path;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Cpu, Invariance, testing::ValuesIn(kCpuBackends), test_name);

}  // namespace
}  // namespace tensai::test
