// Where memory or address space is short.
#include <gmock/gmock.h>
#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include <fstream>

#include "host/core/engine/state_budget.hpp"
#include "tests/runtime/models.hpp"
#include "tests/support/errors.hpp"

namespace tensai::test {
namespace {

// Leaves the process this much more to map, until the end of the scope.
class AddressLimit {
 public:
  explicit AddressLimit(size_t room) {
    size_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages;
    getrlimit(RLIMIT_AS, &usual_);
    const rlimit tight{pages * sysconf(_SC_PAGESIZE) + room, usual_.rlim_max};
    setrlimit(RLIMIT_AS, &tight);
  }
  ~AddressLimit() { setrlimit(RLIMIT_AS, &usual_); }

 private:
  rlimit usual_{};
};

TEST(StatePool, LeavesRoomForAChunksActivations) {
  const Checkpoint checkpoint = Checkpoint::open(fixture("wide"));
  Plan plan = make_plan(checkpoint, built_plugins(), {.precision = Precision::native});
  const auto pool = [&](size_t rest, size_t chunk_rows) {
    return settle_state_budget(plan, 0, plan.placement.packed_bytes() + rest, chunk_rows);
  };
  // A row of this model's width takes 1 KiB, and a layer makes more than four.
  constexpr size_t kRest = size_t{2} << 20;
  EXPECT_EQ(pool(kRest, 1), kRest / 4 * 3);
  EXPECT_EQ(pool(kRest, 512), kRest / 4);
}

TEST(Ram, NeedNotHoldTheWeightsForAGpu) {
  setenv("MOCK_GPUS", "Mock discrete 1000000000 none", 1);
  setenv("MOCK_LOG", "/dev/null", 1);
  const std::vector<std::filesystem::path> folders = {
      MOCK_FOLDER, built_plugins().family_for("llama").path.parent_path()};
  Registry registry(folders, host_services());
  const Checkpoint checkpoint = Checkpoint::open(fixture("wide"));
  const auto plan_on = [&](const char* backend) {
    return make_plan(checkpoint, registry, {.precision = Precision::q8, .backends = {backend}});
  };
  MemoryBudget ram(plan_on("cpu-generic").placement.packed_bytes() - 1);
  const EngineOptions short_of_ram{.threads = 1, .chunk_rows = 1, .memory = &ram};
  EXPECT_THAT(error_of([&] { Engine(plan_on("cpu-generic"), short_of_ram); }),
              testing::HasSubstr("the weights need"));

  Engine roomy(plan_on("mock"), {.threads = 1});
  Engine cramped(plan_on("mock"), short_of_ram);
  const std::vector<Token> tokens = {1, 2, 3};
  EXPECT_TRUE(same_bits(all_logits(cramped, tokens), all_logits(roomy, tokens)));
}

TEST(AddressSpace, TheStatePoolKeepsWithinIt) {
  for (const char* name : {"llama", "gemma3", "qwen3_5"}) {
    const auto logits = [&] {
      LoadedModel model(fixture(name), {.precision = Precision::native}, {.threads = 1});
      return all_logits(model.engine, fixture_tokens(name));
    };
    const std::vector<float> expected = logits();
    const AddressLimit limit(size_t{256} << 20);
    EXPECT_TRUE(same_bits(logits(), expected)) << name;
  }
}

TEST(AddressSpace, ThreadsThatCannotAllStartAreAnError) {
  constexpr size_t kStack = size_t{1} << 30;
  pthread_attr_t usual;
  pthread_attr_t large;
  pthread_getattr_default_np(&usual);
  pthread_attr_init(&large);
  pthread_attr_setstacksize(&large, kStack);
  pthread_setattr_default_np(&large);
  const AddressLimit limit(kStack / 4 * 7);
  // The thread sanitizer leaves no room for the second.
  EXPECT_THAT(error_of([] { ThreadPool pool(5); }),
              testing::ContainsRegex("only [12] of 5 threads"));
  pthread_setattr_default_np(&usual);
}

}  // namespace
}  // namespace tensai::test
