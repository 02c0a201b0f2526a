// Fork, rewind and the page pool, against computing the same tokens afresh.
#include <gmock/gmock.h>
#include <rapidcheck.h>

#include "tests/runtime/models.hpp"
#include "tests/support/errors.hpp"

namespace tensai::test {
namespace {

using testing::HasSubstr;

constexpr size_t kVocabulary = 256;
const PlanOptions kLong{.precision = Precision::native, .context = 2048};

std::vector<float> afresh(Engine& engine, std::span<const Token> tokens) {
  Sequence sequence = engine.start();
  const auto logits = engine.read(sequence, tokens);
  return {logits.begin(), logits.end()};
}

size_t pick(size_t end) { return *rc::gen::resize(100, rc::gen::inRange<size_t>(0, end)); }

class AnyHistory : public testing::TestWithParam<std::string> {};

TEST_P(AnyHistory, GivesTheLogitsOfAFreshSequence) {
  LoadedModel model(fixture(GetParam()), kLong, {.threads = 1, .chunk_rows = 40});
  Engine& engine = model.engine;
  EXPECT_TRUE(rc::check([&] {
    std::vector<Sequence> sequences;
    sequences.push_back(engine.start());
    for (int action = 0; action < 6; ++action) {
      if (pick(3) == 0) sequences.push_back(sequences[pick(sequences.size())].fork());
      Sequence& sequence = sequences[pick(sequences.size())];
      if (pick(3) == 0) sequence.snapshot();
      const size_t kept = pick(2) == 0 ? sequence.size() : pick(sequence.size() + 1);
      std::vector<Token> prompt(sequence.tokens().data(), sequence.tokens().data() + kept);
      std::ranges::copy(random_tokens(1 + pick(70), kVocabulary, static_cast<unsigned>(pick(1000))),
                        std::back_inserter(prompt));
      const std::vector<float> expected = afresh(engine, prompt);
      size_t reused = 0;
      RC_ASSERT(static_cast<bool>(same_bits(engine.resume(sequence, prompt, reused), expected)));
      RC_ASSERT(std::ranges::equal(sequence.tokens(), prompt));
    }
  }));
  EXPECT_EQ(engine.pages().used_bytes(), 0);
}

INSTANTIATE_TEST_SUITE_P(State, AnyHistory,
                         testing::Values("qwen2", "mistral", "gemma4", "qwen3_5", "qwen3moe"),
                         test_name);

TEST(Sequence, AForkSharesPagesUntilItWrites) {
  LoadedModel model(fixture("qwen2"), kLong);
  const size_t page = model.engine.plan().placement.page_bytes();
  Sequence first = model.engine.start();
  model.engine.read(first, random_tokens(200, kVocabulary, 1));
  Sequence second = first.fork();
  EXPECT_EQ(model.engine.pages().used_bytes(), 4 * page);
  model.engine.read(second, random_tokens(1, kVocabulary, 2));
  EXPECT_EQ(model.engine.pages().used_bytes(), 5 * page);
  EXPECT_EQ(second.rewind(64), 64);
  EXPECT_EQ(model.engine.pages().used_bytes(), 4 * page);
}

TEST(Sequence, AWindowBoundsMemoryAndRewindsToACheckpoint) {
  LoadedModel model(fixture("mistral"), kLong, {.threads = 1, .chunk_rows = 32});
  Sequence sequence = model.engine.start();
  model.engine.read(sequence, random_tokens(992, kVocabulary, 1));
  EXPECT_LE(model.engine.pages().used_bytes(), 2 * model.engine.plan().placement.page_bytes());
  EXPECT_EQ(sequence.rewind(960), 960);
  sequence.snapshot();
  model.engine.read(sequence, random_tokens(500, kVocabulary, 2));
  EXPECT_EQ(sequence.rewind(1200), 960);
  EXPECT_EQ(sequence.rewind(500), 0);
}

TEST(Engine, AStepThatFindsNoRoomChangesNothing) {
  const size_t page = LoadedModel(fixture("qwen2"), kLong).engine.plan().placement.page_bytes();
  LoadedModel model(fixture("qwen2"), kLong, {.threads = 1, .state_bytes = 3 * page});
  const std::vector<Token> tokens = random_tokens(250, kVocabulary, 1);
  const std::vector<float> expected = afresh(model.engine, std::span(tokens).first(100));
  Sequence sequence = model.engine.start();
  model.engine.read(sequence, std::span(tokens).first(50));
  EXPECT_THROW(model.engine.step({&sequence, std::span(tokens).subspan(50)}), OutOfPages);
  EXPECT_EQ(model.engine.pages().used_bytes(), page);
  EXPECT_TRUE(same_bits(model.engine.read(sequence, std::span(tokens).subspan(50, 50)), expected));
}

TEST(Engine, AStoppedReadKeepsItsChunks) {
  LoadedModel model(fixture("qwen2"), kLong, {.threads = 1, .chunk_rows = 10});
  const std::vector<Token> tokens = random_tokens(40, kVocabulary, 1);
  Sequence sequence = model.engine.start();
  EXPECT_TRUE(model.engine.read(sequence, tokens, [] { return true; }).empty());
  size_t reused = 0;
  model.engine.resume(sequence, tokens, reused);
  EXPECT_EQ(reused, 10);
}

TEST(Engine, RefusesWhatDoesNotFit) {
  LoadedModel model(fixture("qwen2"), {.context = 16});
  const auto refusal = [&](const std::vector<Token>& tokens) {
    return error_of([&] { afresh(model.engine, tokens); });
  };
  EXPECT_THAT(refusal(std::vector<Token>(17)), HasSubstr("17 tokens and the context holds 16"));
  EXPECT_THAT(refusal({1, 99999}), HasSubstr("99999 is outside"));
  EXPECT_THAT(refusal({-1}), HasSubstr("-1 is outside"));
  EXPECT_THAT(refusal({}), HasSubstr("empty"));
  EXPECT_THAT(error_of([] { LoadedModel(fixture("gpt2"), {.context = 100000}); }),
              HasSubstr("positions"));
}

}  // namespace
}  // namespace tensai::test
