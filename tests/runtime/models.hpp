// Loads the fixtures on the plugins of this build.
#pragma once

#include <gtest/gtest.h>

#include "host/core/engine/engine.hpp"

namespace tensai::test {

Registry& built_plugins();

// The parameter is a backend's name. The test is skipped if the CPU cannot run that backend.
class OnBackend : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override;
};

inline const std::vector<std::string> kCpuBackends = {
    "cpu-generic",
#ifdef __x86_64__
    "cpu-avx2",
    "cpu-avx-vnni",
    "cpu-avx512",
#endif
};

std::string test_name(const testing::TestParamInfo<std::string>& info);

std::filesystem::path fixture(std::string_view relative);
std::vector<Token> fixture_tokens(std::string_view name);
std::vector<float> read_npy(const std::filesystem::path& path);

struct LoadedModel {
  Checkpoint checkpoint;
  Engine engine;

  LoadedModel(const std::filesystem::path& path, const PlanOptions& plan,
              const EngineOptions& options = {.threads = 2})
      : checkpoint(Checkpoint::open(path)),
        engine(make_plan(checkpoint, built_plugins(), plan), options) {}
};

// Feeds the tokens `chunk` at a time and returns every row of logits.
std::vector<float> all_logits(Engine& engine, Sequence& sequence, std::span<const Token> tokens,
                              size_t chunk = SIZE_MAX);
std::vector<float> all_logits(Engine& engine, std::span<const Token> tokens,
                              size_t chunk = SIZE_MAX);

std::vector<Token> random_tokens(size_t count, size_t vocabulary, unsigned seed);

testing::AssertionResult same_bits(std::span<const float> a, std::span<const float> b);

}  // namespace tensai::test
