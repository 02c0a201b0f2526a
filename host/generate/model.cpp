#include "host/generate/model.hpp"

#include <fmt/core.h>

#include "host/generate/describe.hpp"
#include "host/generate/stopwatch.hpp"
#include "host/hub/hub.hpp"

namespace tensai {
namespace {

Checkpoint described(Checkpoint checkpoint, const Log& log) {
  log.detail("model: " + describe_checkpoint(checkpoint));
  return checkpoint;
}

Plan plan_with_plugins(const Checkpoint& checkpoint, const ModelOptions& options) {
  Registry registry(plugin_folders(options.plugin_folders), host_services());
  return make_plan(checkpoint, registry, options.plan);
}

}  // namespace

Model::Model(const ModelOptions& options, Log log)
    : log_(std::move(log)),
      engine_options_(options.engine),
      checkpoint_(described(Checkpoint::open(resolve_model(options.reference)), log_)),
      plan_(plan_with_plugins(checkpoint_, options)) {
  if (plan_.width.forced_by_memory) {
    log_.notice(fmt::format("using {}; this costs accuracy, and -q8 or -q4 makes the choice",
                            plan_.width.reason));
  }
  if (plan_.context > plan_.graph.context_length) {
    log_.notice(fmt::format("the context of {} tokens is longer than the model's own {}",
                            plan_.context, plan_.graph.context_length));
  }
}

Engine& Model::engine() {
  if (engine_) return *engine_;
  log_.detail(describe_plan(plan_));
  const Stopwatch loading;
  engine_.emplace(std::move(plan_), engine_options_);
  log_.detail(fmt::format("loaded: weights read in {:.0f} ms; threads: {}; pool for state: {}",
                          loading.seconds() * 1000, engine_->threads(),
                          describe_bytes(engine_->pages().budget_bytes())));
  return *engine_;
}

Checkpoint open_for_text(std::string_view reference, const Log& log) {
  const std::filesystem::path path = resolve_model(reference, ModelFiles::without_weights);
  return described(Checkpoint::open_without_weights(path), log);
}

std::vector<Plugin> try_plugins(std::span<const std::filesystem::path> first_folders) {
  Registry registry(plugin_folders(first_folders), host_services());
  for (Plugin& plugin : registry.plugins()) {
    if (registry.open(plugin) && plugin.manifest.kind == "backend") open_devices(registry, plugin);
  }
  return {registry.plugins().begin(), registry.plugins().end()};
}

}  // namespace tensai
