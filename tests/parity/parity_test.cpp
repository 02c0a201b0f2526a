// Each family against the results that transformers gives for the same tiny checkpoint.
#include <gmock/gmock.h>

#include <cmath>
#include <regex>
#include <set>

#include "tests/runtime/models.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/files.hpp"

namespace tensai::test {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::Each;
using testing::HasSubstr;
using testing::SizeIs;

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

// As in make_families.py.
constexpr size_t kTokens = 80;
constexpr size_t kSecondSegment = 50;

// A cross-encoder's score for a pair of texts is its first row.
std::vector<float> scores_of(const fs::path& path, std::string_view name,
                             const PlanOptions& options) {
  LoadedModel model(path, options);
  Sequence sequence = model.engine.start();
  const std::vector<Token> tokens = fixture_tokens(name);
  const auto rows = model.engine.step({.sequence = &sequence,
                                       .tokens = tokens,
                                       .outputs = kTokens,
                                       .second_segment = kSecondSegment});
  return {rows.values.data(), rows.values.data() + rows.values.size() / kTokens};
}

class Family : public testing::TestWithParam<std::string> {
 protected:
  void expect_match(const fs::path& path, const std::string& entry, const fs::path& results) const {
    const std::vector<float> expected = read_npy(results);
    const bool is_decoder = fs::exists(folder / "logits.npy");
    for (const Plugin* plugin : built_plugins().backends({})) {
      // These need a device or a job, and have tests of their own.
      if (plugin->manifest.name == "vulkan" || plugin->manifest.name == "mpi") continue;
      const PlanOptions options{.precision = Precision::f32,
                                .context = kTokens,
                                .backends = {plugin->manifest.name},
                                .entry = entry};
      SCOPED_TRACE(entry + " on " + plugin->manifest.name);
      if (entry == "scores") {
        EXPECT_THAT(scores_of(path, GetParam(), options),
                    testing::Pointwise(testing::FloatNear(1e-4), expected));
        continue;
      }
      EXPECT_LT(distance(logits_of(path, GetParam(), options), expected), kMatch);
      if (!is_decoder) continue;
      EXPECT_LT(distance(logits_of(path, GetParam(), options, 1), expected), kMatch)
          << "token by token";
    }
  }

  std::vector<std::string> entries() const {
    std::vector<std::string> found;
    for (const std::string entry : {"logits", "hidden", "scores"}) {
      if (fs::exists(folder / (entry + ".npy"))) found.push_back(entry);
    }
    EXPECT_FALSE(found.empty());
    return found;
  }

  fs::path folder = fixture(GetParam());
};

TEST_P(Family, FromSafetensors) {
  for (const std::string& entry : entries()) expect_match(folder, entry, folder / (entry + ".npy"));
}

TEST_P(Family, FromGguf) {
  const fs::path file = folder / "model.gguf";
  for (const std::string& entry : entries()) {
    // Where the converter drops a setting, the GGUF means another model.
    const fs::path own = folder / (entry + "-gguf.npy");
    if (entry == "scores" && GetParam() == "bert-scores") {
      // It drops BERT's pooler too, without which the scores would be wrong.
      EXPECT_THAT(error_of([&] { LoadedModel(file, {.entry = entry}); }), HasSubstr("no scores"));
    } else {
      expect_match(file, entry, fs::exists(own) ? own : folder / (entry + ".npy"));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(All, Family, testing::ValuesIn(fixture_names()), test_name);

TEST(Olmo2, TheBuiltInFamilyRunsTheExamplesCheckpoint) {
  const std::string name = "../examples/olmo2";
  for (const fs::path& path : {fixture(name), fixture(name) / "model.gguf"}) {
    const auto found = logits_of(path, name, {.precision = Precision::f32});
    EXPECT_LT(distance(found, read_npy(fixture(name) / "logits.npy")), kMatch) << path;
  }
}

TEST(LongRope, TheContextChoosesTheFactors) {
  const std::vector<float> with_short = read_npy(fixture("phi3-short/logits.npy"));
  for (const fs::path& path : {fixture("phi3-short"), fixture("phi3-short/model.gguf")}) {
    EXPECT_EQ(LoadedModel(path, {}).engine.plan().context, 128);
    const auto error_at = [&](size_t context) {
      return distance(logits_of(path, "phi3-short", {Precision::f32, context}), with_short);
    };
    EXPECT_LT(error_at(0), kMatch);
    EXPECT_LT(error_at(128), kMatch);
    EXPECT_GT(error_at(129), 100 * kMatch);
  }
}

std::vector<Weight> weights_of(const LoadedModel& model, std::string_view op, const char* input) {
  const Graph& graph = model.engine.plan().graph;
  std::vector<Weight> found;
  for (const Node& node : graph.nodes) {
    if (node.op == op) found.push_back(graph.weights.at(node.input(input).id));
  }
  return found;
}

TEST(Weights, TablesStayInTheFile) {
  for (const char* path : {"gemma4", "gemma4/model.gguf"}) {
    const LoadedModel model(fixture(path), {.precision = Precision::q4});
    EXPECT_THAT(weights_of(model, "embed", "table"),
                AllOf(SizeIs(2), Each(testing::Property(&Weight::is_stored, true))));
  }
}

TEST(Weights, RoutersKeepTheirFloats) {
  const LoadedModel model(fixture("qwen3moe"), {.precision = Precision::q4});
  std::multiset<std::string_view> routers;
  for (const Weight& weight : weights_of(model, "linear", "weight")) {
    if (weight.name.ends_with("mlp.gate.weight")) routers.insert(weight.encoding->name);
  }
  EXPECT_THAT(routers, testing::ElementsAre("BF16", "BF16"));
}

// The converter's repacking of the two tensors is the reference.
TEST(Weights, Mxfp4FromSafetensorsHasTheBytesOfTheGguf) {
  const LoadedModel folder(fixture("gpt-oss-mxfp4"), {});
  const LoadedModel file(fixture("gpt-oss-mxfp4/model.gguf"), {});
  const std::vector<Weight> joined = weights_of(folder, "expert_linear", "weight");
  const std::vector<Weight> stored = weights_of(file, "expert_linear", "weight");
  ASSERT_THAT(joined, AllOf(SizeIs(6), SizeIs(stored.size())));
  for (size_t index = 0; index < joined.size(); ++index) {
    const Weight& weight = joined[index];
    std::vector<std::byte> scratch;
    EXPECT_EQ(weight.encoding->name, "MXFP4");
    // From the middle of one expert to the end of the last.
    EXPECT_TRUE(std::ranges::equal(weight.rows(5, weight.row_count() - 5, scratch),
                                   stored[index].stored_bytes().subspan(5 * weight.row_bytes())))
        << weight.name;
  }
}

class Quantized : public OnBackend {
 protected:
  static double kl_of(const std::string& file, Precision precision, const std::string& logits) {
    const auto found = logits_of(fixture("wide") / file, "wide",
                                 {.precision = precision, .backends = {GetParam()}});
    return mean_kl(found, read_npy(fixture("wide") / logits), fixture_tokens("wide").size());
  }
};

// llama.cpp's divergence on these files is 4e-4 with blocks of 32 and 8.5e-4 with blocks of 256.
TEST_P(Quantized, FilesStayNearTheirExactValues) {
  for (const std::string type : {"Q8_0", "Q4_0", "Q5_0", "Q4_K_M", "Q5_K_M", "Q6_K"}) {
    const std::string logits = "logits-" + type + ".npy";
    EXPECT_LT(kl_of(type + ".gguf", Precision::native, logits),
              type.ends_with("_0") ? 6e-4 : 1.2e-3)
        << type;
    const auto exact = logits_of(fixture("wide") / (type + ".gguf"), "wide",
                                 {.precision = Precision::f32, .backends = {GetParam()}});
    EXPECT_LT(distance(exact, read_npy(fixture("wide") / logits)), kMatch) << type;
  }
}

// Rounding at load should cost what llama-quantize's rounding to the same type does.
TEST_P(Quantized, AtLoadIsAsGoodAsLlamaQuantize) {
  const size_t rows = fixture_tokens("wide").size();
  const auto original = read_npy(fixture("wide/logits.npy"));
  EXPECT_LT(kl_of("", Precision::q8, "logits.npy"),
            1.2 * mean_kl(read_npy(fixture("wide/logits-Q8_0.npy")), original, rows) + 6e-4);
  EXPECT_LT(kl_of("", Precision::q4, "logits.npy"),
            1.2 * mean_kl(read_npy(fixture("wide/logits-Q4_0.npy")), original, rows) + 6e-4);
}

INSTANTIATE_TEST_SUITE_P(Cpu, Quantized, testing::ValuesIn(kCpuBackends), test_name);

// A fixture's folder with part of config.json rewritten.
class Altered : public testing::Test {
 protected:
  std::vector<float> logits_with(std::string_view name, const char* pattern,
                                 const char* replacement) {
    fs::remove_all(copy.path());
    fs::copy(fixture(name), copy.path(), fs::copy_options::recursive);
    const std::string config = read_file(copy / "config.json");
    write_file(copy / "config.json", std::regex_replace(config, std::regex(pattern), replacement));
    return logits_of(copy.path(), name, {.precision = Precision::f32});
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
  const auto found = logits_of(copy / "model.gguf", "llama", {.precision = Precision::f32});
  EXPECT_GT(distance(found, read_npy(fixture("llama/logits.npy"))), 100 * kMatch);
}

TEST_F(Altered, WhatIsNotImplementedIsRefusedByName) {
  EXPECT_THAT(refusal_with("llama-linear", R"("linear")", R"("dynamic")"),
              HasSubstr("rope_type is dynamic"));
  EXPECT_THAT(refusal_with("llama", R"("silu")", R"("mish")"), HasSubstr("hidden_act is mish"));
  EXPECT_THAT(refusal_with("llama", R"("llama")", R"("mamba")"), HasSubstr("architecture 'mamba'"));
}

TEST_F(Altered, VariantsThatAreNotImplementedAreRefusedByName) {
  struct Variant {
    const char* fixture;
    std::string key;
    const char* value;
  };
  for (const auto& [name, key, value] :
       std::vector<Variant>{{"gemma4", "use_bidirectional_attention", R"("all")"},
                            {"gemma4", "hidden_activation", R"("mish")"},
                            {"gemma3", "use_bidirectional_attention", "true"},
                            {"gemma3", "attn_logit_softcapping", "50"},
                            {"gemma3-vision", "rope_type", R"("dynamic")"},
                            {"lfm2", "conv_bias", "true"},
                            {"qwen3-next", "norm_topk_prob", "false"},
                            {"qwen2moe", "decoder_sparse_step", "2"},
                            {"qwen3moe", "mlp_only_layers", "[1]"},
                            {"qwen3moe", "use_sliding_window", "true"},
                            {"smollm3", "use_sliding_window", "true"},
                            {"bert", "is_decoder", "true"}}) {
    const std::string setting = '"' + key + "\": ";
    EXPECT_THAT(refusal_with(name, (setting + "[^,\n]+").c_str(), (setting + value).c_str()),
                AllOf(HasSubstr(key + " is "), HasSubstr("not supported")));
  }
  EXPECT_THAT(refusal_with("qwen3_5", "linear_attention", "chunked_attention"),
              HasSubstr("text_config.layer_types is chunked_attention"));
  EXPECT_THAT(refusal_with("k2-horizon", "layernorm_num_groups", "num_experts"),
              HasSubstr("num_experts is set to 4"));
  EXPECT_THAT(refusal_with("granite4", R"("attention")", R"("mamba")"),
              HasSubstr("layer_types is mamba"));
  EXPECT_THAT(refusal_with("granite4", R"("rope")", R"("nope")"),
              HasSubstr("position_embedding_type is nope"));
  EXPECT_THAT(refusal_with("ministral3", "ministral3", "mistral4"),
              HasSubstr("text_config.model_type is mistral4"));
  EXPECT_THAT(refusal_with("gpt-oss", "rope_parameters", "other"), HasSubstr("must be stated"));
  EXPECT_THAT(refusal_with("gpt-oss-mxfp4", "mxfp4", "fp8"),
              HasSubstr("quantization_config (fp8)"));
}

TEST_F(Altered, TheRopeTypeMayBeStatedUnderBothKeys) {
  for (const char* name : {"ministral3", "llama3"}) {
    EXPECT_LT(error_with(name, R"("rope_type": ("\w+"))", R"($&, "type": $1)"), kMatch) << name;
  }
}

TEST_F(Altered, Lfm2FindsItsAttentionLayersWithoutLayerTypes) {
  EXPECT_LT(error_with("lfm2", R"("layer_types": \[[^\]]*\],)", ""), kMatch);
}

// Each step of the queries' scale is a few nodes of the graph.
TEST_F(Altered, Mistral3RefusesAScaleWithTooManySteps) {
  EXPECT_THAT(refusal_with("ministral3", R"("max_position_embeddings": 384)",
                           R"("max_position_embeddings": 1000000000)"),
              HasSubstr("at least 1/1024 of the context"));
}

TEST_F(Altered, RecipesCheckTheirTensors) {
  EXPECT_THAT(
      refusal_with("phi3-short", R"("intermediate_size": 64)", R"("intermediate_size": 32)"),
      HasSubstr("gate_up_proj.weight is [128, 64], and the settings call for [64, 64]"));
  EXPECT_THAT(
      refusal_with("gpt-oss-mxfp4", R"("intermediate_size": 64)", R"("intermediate_size": 96)"),
      HasSubstr("gate_up_proj_blocks is [4, 128, 32]"));
  EXPECT_THAT(
      refusal_with("gemma4", R"("num_kv_shared_layers": 2)", R"("num_kv_shared_layers": 6)"),
      HasSubstr("no earlier layer"));

  const auto opening_with = [&](const char* name, const std::string& from, const std::string& to) {
    logits_with(name, "^$", "");
    std::string bytes = read_file(copy / "model.safetensors");
    write_file(copy / "model.safetensors", bytes.replace(bytes.find(from), from.size(), to));
    return error_of([&] { LoadedModel(copy.path(), {}); });
  };
  EXPECT_THAT(opening_with("qwen3moe", "experts.3.up_proj", "experts.9.up_proj"),
              HasSubstr("experts.3.up_proj.weight is missing"));
  EXPECT_THAT(opening_with("gpt-oss-mxfp4", "down_proj_scales", "down_proj_others"),
              HasSubstr("down_proj_scales one byte for each"));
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
