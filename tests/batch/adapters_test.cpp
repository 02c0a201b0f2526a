// Adapters in one batch. tests/cli/test_lora.py compares each with PEFT.
#include <gmock/gmock.h>

#include "tests/batch/greedy_jobs.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/files.hpp"

namespace tensai::test {
namespace {

AdapterOptions adapter(std::string_view name) { return {source_path("fixtures/adapters") / name}; }

class Adapters : public OnBackend {
 protected:
  static ModelOptions options(std::vector<AdapterOptions> adapters) {
    ModelOptions options = fixture_options("llama");
    options.plan.backends = {GetParam()};
    options.adapters = std::move(adapters);
    return options;
  }
};

TEST_P(Adapters, ShareStepsAndGiveEachWhatAModelWithOnlyItsAdapterGives) {
  const std::vector all{adapter("llama"), adapter("llama-patterns"), adapter("llama-ends")};
  OpenedModel model(options(all), {});
  const Tokenizer tokenizer = Tokenizer::load(model.checkpoint());
  const std::vector<Token> prompt = random_tokens(45, 256, 1);
  ContinuousBatch batch(model.engine(), {});
  std::array<GreedyResult, 4> first;
  std::array<GreedyResult, 4> again;
  for (auto* outcomes : {&first, &again}) {
    for (size_t number = 0; number < first.size(); ++number)
      batch.add(greedy_job(tokenizer, prompt, {.has_one_user = true, .adapter = number},
                           (*outcomes)[number]));
    while (!batch.idle()) batch.step();
  }
  EXPECT_EQ(batch.stats().steps, 2 * 4);

  for (size_t number = 0; number < first.size(); ++number) {
    OpenedModel single(
        options(number == 0 ? std::vector<AdapterOptions>() : std::vector{all[number - 1]}), {});
    GreedyResult alone;
    ContinuousBatch(single.engine(), {}).run_alone(greedy_job(tokenizer, prompt, {}, alone));
    EXPECT_TRUE(same_bits(first[number].logits, alone.logits)) << number;
    EXPECT_TRUE(same_bits(again[number].logits, alone.logits)) << number;
    EXPECT_EQ(first[number].cached, 0);
    EXPECT_EQ(again[number].cached, prompt.size() - 1);
    EXPECT_NE(alone.logits, first[(number + 1) % first.size()].logits);
  }

  GreedyResult unknown;
  EXPECT_THAT(
      error_of([&] { batch.run_alone(greedy_job(tokenizer, prompt, {.adapter = 4}, unknown)); }),
      testing::HasSubstr("no adapter 4"));
}

TEST_P(Adapters, UseTheBasesPackedWeights) {
  const TempDir cache;
  std::string told;
  const auto logits = [&](std::vector<AdapterOptions> adapters, bool is_cached) {
    ModelOptions chosen = options(std::move(adapters));
    chosen.reference = fixture("llama/model.gguf");
    if (is_cached) chosen.plan.cache = {.folder = cache.path(), .least_bytes = 1};
    chosen.plan.cache.detail = [&](std::string_view line) { told = line; };
    return all_logits(OpenedModel(chosen, {}).engine(), fixture_tokens("llama"));
  };
  logits({}, true);
  for (const char* name : {"llama", "llama-ends"}) {
    told.clear();
    EXPECT_TRUE(same_bits(logits({adapter(name)}, true), logits({adapter(name)}, false)));
    EXPECT_THAT(told, testing::HasSubstr("mapped"));
  }
}

INSTANTIATE_TEST_SUITE_P(Cpu, Adapters, testing::ValuesIn(kCpuBackends), test_name);

}  // namespace
}  // namespace tensai::test
