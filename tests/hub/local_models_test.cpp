// What a server may do with a name that a client sends.
#include "host/models/catalog/local_models.hpp"

#include <rapidcheck.h>

#include "host/models/hub/digest.hpp"
#include "host/models/hub/gguf_names.hpp"
#include "host/models/hub/suggestion.hpp"
#include "tests/hub/hub_fixture.hpp"

namespace tensai::test {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

class LocalModels : public Hub {
 protected:
  LocalModels() {
    fs::copy(source_path("fixtures/ollama"), store_, fs::copy_options::recursive);
    options_.ollama_stores = {store_};
    options_.registry = hub_.site.url();
  }

  std::string name_of(std::string_view name) {
    return find_local_model(name, options_).value_or(LocalModel{.name = "(none)"}).name;
  }

  fs::path store_ = home_ / "ollama";
  fs::path manifest_ = store_ / "manifests/registry.ollama.ai/library/pirate/v1";
};

TEST_F(LocalModels, EachSpellingFindsItsModel) {
  place(folder_);
  for (const char* file : {"m-Q4_K_M.gguf", "m-Q8_0.gguf", "BF16/m-BF16.gguf", "m-F16.gguf"}) {
    write_file(options_.cache / "Maker/M-GGUF" / file, "");
  }
  for (const auto& [spelling, name] :
       {std::pair{"gemma3", "gemma3:latest"},
        {"registry.ollama.ai/library/Pirate:V1", "pirate:v1"},
        {"seer:1b", "someone/seer:1b"},
        {"pirate", "(none)"},
        {"org/repo:latest", "org/repo"},
        {"REPO", "org/repo"},
        {"https://huggingface.co/org/repo/tree/main", "org/repo"},
        {"maker/m-gguf", "Maker/M-GGUF/m-Q4_K_M.gguf"},
        {"hf.co/Maker/M-GGUF:q8_0", "Maker/M-GGUF/m-Q8_0.gguf"},
        {"M-GGUF:F16", "Maker/M-GGUF/m-F16.gguf"},
        {"M-GGUF:bf16", "Maker/M-GGUF/BF16/m-BF16.gguf"},
        {"Maker/M-GGUF:Q4_K", "(none)"},
        {"Maker/M-GGUF/m-Q8_0.gguf:latest", "Maker/M-GGUF/m-Q8_0.gguf"},
        {"m-Q8_0", "Maker/M-GGUF/m-Q8_0.gguf"}}) {
    EXPECT_EQ(name_of(spelling), name) << spelling;
  }
  for (const LocalModel& model : local_models(options_)) {
    EXPECT_EQ(name_of(model.name), model.name);
    EXPECT_TRUE(is_sha256(model.digest));
  }
  EXPECT_THAT(hub_.site.take_requests(), IsEmpty());
}

TEST_F(LocalModels, SeveralMatchesAreListed) {
  place(folder_);
  place(options_.cache / "other/repo");
  EXPECT_THAT(error_of([&] { name_of("repo"); }), HasSubstr("name one of org/repo, other/repo"));
}

TEST_F(LocalModels, ANameIsNeverAPath) {
  place(home_ / "private");
  place(folder_);
  write_file(home_ / "private.gguf", "");
  for (const std::string& path : {(home_ / "private").string(),
                                  (home_ / "private.gguf").string(),
                                  folder_.string(),
                                  {"../private"},
                                  {"org/../../private.gguf"}}) {
    EXPECT_EQ(name_of(path), "(none)") << path;
    EXPECT_THAT(error_of([&] { pull_model(path, options_); }), HasSubstr("there is no model"));
  }
  EXPECT_THAT(hub_.site.take_requests(), IsEmpty());
}

TEST_F(LocalModels, AnUnfinishedDownloadIsNoModel) {
  options_.ollama_stores.clear();
  resolve("org/repo", ModelFiles::without_weights);
  write_file(options_.cache / "org/split/m-00001-of-00002.gguf", "");
  EXPECT_THAT(local_models(options_), IsEmpty());
}

TEST_F(LocalModels, AManifestGivesItsLayersAndItsHash) {
  const LocalModel model = *find_local_model("pirate:v1", options_);
  EXPECT_EQ(model.system, "Answer as a pirate would.");
  EXPECT_THAT(model.parameters, HasSubstr(R"("top_k":7)"));
  EXPECT_TRUE(model.borrowed);
  EXPECT_TRUE(matches_etag(manifest_, model.digest));
}

TEST_F(LocalModels, DamageIsToldWithoutTheStoresPlaceAndHidesNoOtherModel) {
  const size_t models = local_models(options_).size();
  write_file(manifest_, "{");
  EXPECT_EQ(local_models(options_).size(), models - 1);
  const std::string message = error_of([&] { name_of("pirate:v1"); });
  EXPECT_THAT(message, HasSubstr("manifests/registry.ollama.ai/library/pirate/v1"));
  EXPECT_THAT(message, Not(HasSubstr(home_.path().string())));
}

TEST_F(LocalModels, AReportOfProgressMayCancelAPull) {
  options_.progress = [](const DownloadProgress& progress) {
    if (is_sha256(progress.digest)) throw std::runtime_error("cancelled");
  };
  EXPECT_THROW(pull_model("org/repo", options_), std::runtime_error);
  EXPECT_EQ(name_of("org/repo"), "(none)");
  options_.progress = {};
  EXPECT_EQ(contents(pull_model("org/repo", options_).path), files_);
}

// The names follow those of ggml-org's, Unsloth's, bartowski's and mradermacher's repositories.
TEST(GgufNames, AProjectorGoesOnlyWithItsModel) {
  const auto projector = [](const std::vector<std::string>& files) {
    return choose_projector(files, files.front()).value_or("(none)");
  };
  EXPECT_EQ(projector({"g-3-4b-Q8_0.gguf", "mmproj-model-f16.gguf"}), "mmproj-model-f16.gguf");
  EXPECT_EQ(
      projector({"Q8_0/g-Q8_0.gguf", "g-UD-Q4_K_XL.gguf", "mmproj-BF16.gguf", "mmproj-F16.gguf"}),
      "mmproj-F16.gguf");
  EXPECT_EQ(projector({"o_g-Q8_0.gguf", "h-Q8_0.gguf", "mmproj-o_g-f32.gguf"}),
            "mmproj-o_g-f32.gguf");
  EXPECT_EQ(projector({"g.Q2_K.gguf", "g.mmproj-Q8_0.gguf"}), "g.mmproj-Q8_0.gguf");
  EXPECT_EQ(projector({"g-Q8_0.gguf", "h-Q8_0.gguf", "mmproj-F16.gguf"}), "(none)");
  EXPECT_EQ(projector({"g-Q8_0.gguf", "mmproj-h-f16.gguf"}), "(none)");
}

TEST(GgufNames, AQuantizationPicksModelsOnly) {
  const std::vector<std::string> files{"m-IQ4_XS.gguf", "m-Q4_K_M.gguf",   "m-UD-Q4_K_M.gguf",
                                       "m-BF16.gguf",   "mmproj-F16.gguf", "imatrix_unsloth.gguf"};
  EXPECT_THAT(choose_ggufs(files, ""), ElementsAre("m-Q4_K_M.gguf"));
  EXPECT_THAT(choose_ggufs(files, "UD-Q4_K_M"), ElementsAre("m-UD-Q4_K_M.gguf"));
  EXPECT_THAT(choose_ggufs(files, "F16"), IsEmpty());
  EXPECT_THAT(choose_ggufs(files, "Q4_XS"), IsEmpty());
}

TEST(Suggestion, UndoesAnySingleSlip) {
  const std::vector<std::string> known{"perplexity", "quantize", "template"};
  EXPECT_TRUE(rc::check([&] {
    const std::string meant = *rc::gen::elementOf(known);
    std::string typed = meant;
    const size_t at = *rc::gen::inRange<size_t>(0, typed.size() - 1);
    if (*rc::gen::arbitrary<bool>()) {
      std::swap(typed[at], typed[at + 1]);
    } else {
      typed.replace(at, *rc::gen::inRange(0, 2), *rc::gen::inRange(0, 2), 'z');
    }
    RC_ASSERT(closest_word(typed, known) == meant);
  }));
  EXPECT_EQ(closest_word("tokenize", known), "");
}

}  // namespace
}  // namespace tensai::test
