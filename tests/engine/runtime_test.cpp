// Several models on one pool of threads and one ledger of memory.
#include <gmock/gmock.h>

#include <thread>

#include "host/inference/model/model.hpp"
#include "tests/runtime/models.hpp"
#include "tests/support/errors.hpp"

namespace tensai::test {
namespace {

std::shared_ptr<Runtime> runtime_with(size_t memory_bytes) {
  const std::filesystem::path plugins = built_plugins().family_for("llama").path.parent_path();
  return std::make_shared<Runtime>(RuntimeOptions{{plugins}, 2, memory_bytes});
}

ModelOptions options_for(const char* name, const std::shared_ptr<Runtime>& runtime) {
  return {.reference = fixture(name), .plan = {.precision = Precision::q8}, .runtime = runtime};
}

TEST(Runtime, ModelsComeAndGoWhileAnotherRuns) {
  const auto runtime = runtime_with(0);
  const auto logits_of = [&](const char* name) {
    OpenedModel model(options_for(name, runtime), {});
    return all_logits(model.engine(), fixture_tokens(name));
  };
  const std::vector<float> visitors = logits_of("gemma3");
  OpenedModel resident(options_for("llama", runtime), {});
  const std::vector<Token> tokens = fixture_tokens("llama");
  const std::vector<float> residents = all_logits(resident.engine(), tokens);

  std::atomic<bool> is_done = false;
  const std::jthread visits([&] {
    for (int visit = 0; visit < 5; ++visit) EXPECT_TRUE(same_bits(logits_of("gemma3"), visitors));
    is_done = true;
  });
  while (!is_done) EXPECT_TRUE(same_bits(all_logits(resident.engine(), tokens, 5), residents));
  EXPECT_EQ(&resident.engine().pool(), &runtime->pool());
}

TEST(Runtime, TheLedgerCountsWeightsAndStateUntilTheyAreFreed) {
  const auto runtime = runtime_with(size_t{1} << 30);
  {
    OpenedModel model(options_for("wide", runtime), {});
    Engine& engine = model.engine();
    const size_t loaded = runtime->memory().used();
    EXPECT_GE(loaded, model.plan().placement.packed_bytes());
    Sequence sequence = engine.start();
    engine.read(sequence, fixture_tokens("wide"));
    EXPECT_GT(engine.pages().used_bytes(), 0);
    EXPECT_GE(runtime->memory().used(), loaded + engine.pages().used_bytes());
  }
  EXPECT_EQ(runtime->memory().used(), 0);
}

TEST(Runtime, AModelThatFindsNoRoomLoadsOnceThereIsSome) {
  const auto runtime = runtime_with(size_t{1} << 30);
  MemoryBudget::Reservation others(runtime->memory());
  ASSERT_TRUE(others.resize(runtime->memory().total() - 1024));
  const auto load = [&] { OpenedModel(options_for("wide", runtime), {}).engine(); };
  EXPECT_THAT(error_of(load), testing::HasSubstr("the weights need"));
  EXPECT_EQ(runtime->memory().used(), others.bytes());
  others.resize(0);
  EXPECT_NO_THROW(load());
}

TEST(MemoryBudget, APartIsBoundedByItselfAndByTheWhole) {
  MemoryBudget whole(100);
  MemoryBudget part(60, &whole);
  MemoryBudget::Reservation inside(part);
  MemoryBudget::Reservation outside(whole);
  EXPECT_FALSE(inside.resize(61));
  EXPECT_TRUE(outside.resize(50));
  EXPECT_FALSE(inside.resize(51));
  EXPECT_TRUE(inside.resize(50));
  EXPECT_TRUE(inside.resize(20));
  EXPECT_EQ(part.used(), 20);
  EXPECT_EQ(whole.used(), 70);
}

}  // namespace
}  // namespace tensai::test
