// Each family against the logits that transformers gives for the same tiny checkpoint.
#include <gmock/gmock.h>

#include <cmath>
#include <regex>

#include "tests/runtime/models.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/files.hpp"

namespace tensai::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

constexpr double kMatch = 1e-3;

// The largest error, in standard deviations of the expected logits.
double distance(std::span<const float> found, std::span<const float> expected) {
  if (found.size() != expected.size()) return INFINITY;
  double sum = 0;
  double squares = 0;
  double largest = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    sum += expected[i];
    squares += double{expected[i]} * expected[i];
    largest = std::isfinite(found[i]) ? std::max<double>(largest, std::abs(found[i] - expected[i]))
                                      : INFINITY;
  }
  const auto count = static_cast<double>(expected.size());
  return largest / std::sqrt(squares / count - sum * sum / count / count);
}

std::vector<double> log_softmax(std::span<const float> logits) {
  double total = 0;
  for (const float logit : logits) total += std::exp(double{logit});
  std::vector<double> out;
  for (const float logit : logits) out.push_back(logit - std::log(total));
  return out;
}

double mean_kl(std::span<const float> found, std::span<const float> expected, size_t rows) {
  const size_t width = expected.size() / rows;
  double sum = 0;
  for (size_t row = 0; row < rows; ++row) {
    const auto p = log_softmax(expected.subspan(row * width, width));
    const auto q = log_softmax(found.subspan(row * width, width));
    for (size_t i = 0; i < width; ++i) sum += std::exp(p[i]) * (p[i] - q[i]);
  }
  return sum / static_cast<double>(rows);
}

std::vector<float> logits_of(const fs::path& path, std::string_view name,
                             const PlanOptions& options, size_t chunk = SIZE_MAX) {
  LoadedModel model(path, options);
  return all_logits(model.engine, fixture_tokens(name), chunk);
}

std::vector<std::string> fixture_names() {
  std::vector<std::string> names;
  for (const auto& entry : fs::directory_iterator(fixture("")))
    names.push_back(entry.path().filename());
  std::ranges::sort(names);
  return names;
}

class Family : public testing::TestWithParam<std::string> {
 protected:
  static void expect_match(const fs::path& path, const fs::path& logits) {
    const std::vector<float> expected = read_npy(logits);
    for (const Plugin* plugin : built_plugins().backends({})) {
      const PlanOptions options{.width = Width::f32, .backends = {plugin->manifest.name}};
      for (const size_t chunk : {SIZE_MAX, size_t{1}}) {
        EXPECT_LT(distance(logits_of(path, GetParam(), options, chunk), expected), kMatch)
            << plugin->manifest.name << " in chunks of " << chunk;
      }
    }
  }

  fs::path folder = fixture(GetParam());
};

TEST_P(Family, FromSafetensors) { expect_match(folder, folder / "logits.npy"); }

TEST_P(Family, FromGguf) {
  // Where the converter drops a setting, the GGUF means another model.
  const fs::path own = folder / "logits-gguf.npy";
  expect_match(folder / "model.gguf", fs::exists(own) ? own : folder / "logits.npy");
}

INSTANTIATE_TEST_SUITE_P(All, Family, testing::ValuesIn(fixture_names()), test_name);

class Quantized : public OnBackend {
 protected:
  static double kl_of(const std::string& file, Width width, const std::string& logits) {
    const auto found =
        logits_of(fixture("wide") / file, "wide", {.width = width, .backends = {GetParam()}});
    return mean_kl(found, read_npy(fixture("wide") / logits), fixture_tokens("wide").size());
  }
};

// llama.cpp's divergence on these files is 4e-4 with blocks of 32 and 8.5e-4 with blocks of 256.
TEST_P(Quantized, FilesStayNearTheirExactValues) {
  for (const std::string type : {"Q8_0", "Q4_0", "Q5_0", "Q4_K_M", "Q5_K_M", "Q6_K"}) {
    const std::string logits = "logits-" + type + ".npy";
    EXPECT_LT(kl_of(type + ".gguf", Width::native, logits), type.ends_with("_0") ? 6e-4 : 1.2e-3)
        << type;
    const auto exact = logits_of(fixture("wide") / (type + ".gguf"), "wide",
                                 {.width = Width::f32, .backends = {GetParam()}});
    EXPECT_LT(distance(exact, read_npy(fixture("wide") / logits)), kMatch) << type;
  }
}

// Rounding at load should cost what llama-quantize's rounding to the same type does.
TEST_P(Quantized, AtLoadIsAsGoodAsLlamaQuantize) {
  const size_t rows = fixture_tokens("wide").size();
  const auto original = read_npy(fixture("wide/logits.npy"));
  EXPECT_LT(kl_of("", Width::q8, "logits.npy"),
            1.2 * mean_kl(read_npy(fixture("wide/logits-Q8_0.npy")), original, rows) + 6e-4);
  EXPECT_LT(kl_of("", Width::q4, "logits.npy"),
            1.2 * mean_kl(read_npy(fixture("wide/logits-Q4_0.npy")), original, rows) + 6e-4);
}

INSTANTIATE_TEST_SUITE_P(Cpu, Quantized, testing::ValuesIn(kCpuBackends), test_name);

// A fixture's folder with part of config.json rewritten.
class Altered : public testing::Test {
 protected:
  std::vector<float> logits_with(std::string_view name, const char* pattern,
                                 const char* replacement) {
    fs::copy(fixture(name), copy.path(),
             fs::copy_options::overwrite_existing | fs::copy_options::recursive);
    const std::string config = read_file(copy / "config.json");
    write_file(copy / "config.json", std::regex_replace(config, std::regex(pattern), replacement));
    return logits_of(copy.path(), name, {.width = Width::f32});
  }
  double error_with(const std::string& name, const char* pattern, const char* replacement) {
    return distance(logits_with(name, pattern, replacement),
                    read_npy(fixture(name) / "logits.npy"));
  }
  std::string refusal_with(const std::string& name, const char* pattern, const char* replacement) {
    return error_of([&] { logits_with(name, pattern, replacement); });
  }

  TempDir copy;
};

TEST_F(Altered, AWrongRopeBaseOrScaleIsNoticed) {
  EXPECT_GT(error_with("llama", R"("rope_theta": [0-9.e+]+)", R"("rope_theta": 23456)"),
            100 * kMatch);
  for (const char* name : {"llama3", "llama-linear", "qwen2-yarn"}) {
    EXPECT_GT(error_with(name, R"("factor": [0-9.]+)", R"("factor": 1.5)"), 100 * kMatch) << name;
  }
}

// The qwen2 family reads a GGUF's Q and K rows as not permuted, and is otherwise the same model.
TEST_F(Altered, AWrongRopePairingIsNoticed) {
  const std::string file = read_file(fixture("llama/model.gguf"));
  std::string renamed = file;
  for (size_t at = 0; (at = renamed.find("llama", at)) != std::string::npos;)
    renamed.replace(at, 5, "qwen2");
  write_file(copy / "model.gguf", renamed);
  const auto found = logits_of(copy / "model.gguf", "llama", {.width = Width::f32});
  EXPECT_GT(distance(found, read_npy(fixture("llama/logits.npy"))), 100 * kMatch);
}

TEST_F(Altered, WhatIsNotImplementedIsRefusedByName) {
  EXPECT_THAT(refusal_with("llama-linear", R"("linear")", R"("dynamic")"),
              HasSubstr("rope_type is dynamic"));
  EXPECT_THAT(refusal_with("llama", R"("silu")", R"("mish")"), HasSubstr("hidden_act is mish"));
  EXPECT_THAT(refusal_with("llama", R"("llama")", R"("mamba")"), HasSubstr("architecture 'mamba'"));
}

TEST_F(Altered, SettingsThatContradictTheTensorsAreRefused) {
  EXPECT_THAT(refusal_with("llama", R"("intermediate_size": \d+)", R"("intermediate_size": 7)"),
              HasSubstr("mlp.gate_proj.weight is ["));
  EXPECT_THAT(
      refusal_with("llama", R"("num_hidden_layers": \d+)", R"("num_hidden_layers": 999999)"),
      HasSubstr("model.layers.2."));
  EXPECT_THAT(refusal_with("llama", R"("num_attention_heads": \d+)", R"("num_attention_heads": 0)"),
              HasSubstr("num_attention_heads must be a whole number"));
}

}  // namespace
}  // namespace tensai::test
