// A manifest from Ollama's store or registry.
#include "host/models/hub/ollama_store.hpp"
#include "tests/fuzz/target.hpp"
#include "tests/support/files.hpp"

namespace tensai::fuzz {

std::vector<std::string> seeds() {
  const std::string manifest = test::read_file(
      test::source_path("fixtures/ollama/manifests/registry.ollama.ai/library/pirate/v1"));
  return {manifest, R"({"manifests": [{"runner": "ggml", )" + manifest.substr(1) + "]}"};
}

void exercise(std::string_view input) {
  static const test::TempDir store;
  test::write_file(store / "manifest", input);
  const OllamaManifest manifest = OllamaManifest::read(store / "manifest", store.path());
  for (const OllamaLayer& layer : manifest.layers) {
    require((manifest.blobs / layer.file_name()).parent_path() == store / "blobs",
            "a layer lies in the store");
  }
}

}  // namespace tensai::fuzz
