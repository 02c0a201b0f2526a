#include "host/server/service/model_facts.hpp"

#include "host/core/engine/plan.hpp"
#include "host/core/quantization/mixes.hpp"
#include "host/models/catalog/catalog.hpp"

namespace tensai {
namespace {

std::string capability_for(const std::string& ability) {
  if (ability == "think") return "thinking";
  return ability == "embed" ? "embedding" : ability;
}

}  // namespace

ModelDescription read_model_facts(const LocalModel& files, Runtime& runtime,
                                  const std::optional<TemplateSource>& from_user) {
  const Checkpoint checkpoint = Checkpoint::open(files.path);
  ModelDescription model{
      .format = checkpoint.container() == Container::gguf ? "gguf" : "safetensors",
      .family = std::string(checkpoint.architecture())};
  std::map<std::string_view, size_t> values;  // by type
  for (const auto& [name, tensor] : checkpoint.tensors()) {
    model.parameters += element_count(tensor.shape);
    values[tensor.encoding->name] += element_count(tensor.shape);
  }
  const auto* mix =
      std::ranges::find(kMixes, checkpoint.config().integer("general.file_type"), &Mix::file_type);
  const auto most = std::ranges::max_element(values, {}, [](auto& entry) { return entry.second; });
  if (most != values.end()) model.file_type = mix != std::end(kMixes) ? mix->name : most->first;

  runtime.with_registry([&](Registry& registry) {
    const Graph graph = make_plan(checkpoint, registry, {.entry = "hidden"}).graph;
    model.context_length = graph.context_length;
    model.embedding_length = graph.output.size();
    for (const std::string& ability :
         abilities_of(files, registry, from_user ? &from_user->templates : nullptr)) {
      model.capabilities.push_back(capability_for(ability));
    }
  });
  return model;
}

}  // namespace tensai
