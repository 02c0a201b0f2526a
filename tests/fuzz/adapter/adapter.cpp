// A LoRA adapter for the llama fixture: PEFT's config and weights, or else a GGUF.
#include "host/inference/model/adapter_files.hpp"
#include "tests/fuzz/model_use/model_use.hpp"
#include "tests/fuzz/target.hpp"
#include "tests/runtime/models.hpp"
#include "tests/support/files.hpp"

namespace tensai::fuzz {

std::vector<std::string> seeds() {
  const auto file = [](const char* name) {
    return test::read_file(test::source_path("fixtures/adapters") / name);
  };
  return {join_files({file("llama-patterns/adapter_config.json"),
                      file("llama-patterns/adapter_model.safetensors")}),
          join_files({"", file("llama-ends/adapter.gguf")})};
}

void exercise(std::string_view input) {
  static const test::TempDir folder;
  static const std::array bases{Checkpoint::open(test::fixture("llama")),
                                Checkpoint::open(test::fixture("llama/model.gguf"))};
  const std::vector<std::string_view> parts = split_files(input, 2);
  const std::filesystem::path weights = folder / "adapter_model.safetensors";
  write_or_remove(folder / "adapter_config.json", parts[0]);
  write_or_remove(weights, parts[1]);

  PlanOptions plan{.backends = {"cpu-generic"}};
  const auto logits = [&](size_t adapter) {
    Engine engine(make_plan(bases[input.size() % 2], test::built_plugins(), plan),
                  {.threads = 1, .state_bytes = 1 << 20});
    Sequence sequence = engine.start(adapter);
    return test::all_logits(engine, sequence, std::vector<Token>{5, 6, 7});
  };
  plan.adapters = {read_adapter(parts[0].empty() ? weights : folder.path(), 1)};
  logits(1);
  const std::vector<float> beside = logits(kNoAdapter);
  plan.adapters.clear();
  require(beside == logits(kNoAdapter), "no adapter changes the rows that do not use it");
}

}  // namespace tensai::fuzz
