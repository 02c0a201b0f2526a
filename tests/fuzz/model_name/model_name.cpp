// A model's name, as a client of the server may send it.
#include "host/models/hub/gguf_names.hpp"
#include "host/models/hub/matching.hpp"
#include "host/models/hub/names.hpp"
#include "host/models/hub/ollama_name.hpp"
#include "tests/fuzz/target.hpp"

namespace tensai::fuzz {

std::vector<std::string> seeds() {
  return {"llama3.2:1b", "http://localhost:5000/owner/model:tag", "hf.co/org/repo:Q4_K_M",
          "https://huggingface.co/org/repo/resolve/main/Q8_0/a%20b-00001-of-00002.gguf?download=1"};
}

void exercise(std::string_view input) {
  if (const auto name = OllamaName::parse(input)) {
    for (const std::string& part : {name->host, name->owner, name->model, name->tag}) {
      require(is_confined(part) && !part.contains('/'), "each part is one folder");
    }
    const auto again = OllamaName::parse(name->shortest());
    require(again && again->shortest() == name->shortest(), "the listed name is the same model");
  }
  if (const auto name = parse_hub_reference(input)) {
    require(is_confined(name->repo), "the repository stays in the cache");
    for (const std::string& part : name->gguf_parts) require(is_confined(part), "so do its files");
  }
  const std::vector<std::string> files{std::string(input), "mmproj-F16.gguf"};
  choose_projector(files, files.front());
  const CachedItem item{std::string(input), CachedItem::Form::gguf};
  require(match_item(input, {&item, 1}, Leniency::spelling).has_value(), "a name finds its model");
}

}  // namespace tensai::fuzz
