#include "host/inference/model/model.hpp"

#include <fmt/format.h>

#include <utility>

#include "host/core/engine/family_text.hpp"
#include "host/core/graph/builder.hpp"
#include "host/core/scheduler/device_memory.hpp"
#include "host/core/support/fail.hpp"
#include "host/inference/model/describe.hpp"
#include "host/inference/model/stopwatch.hpp"
#include "host/models/catalog/supported_model.hpp"
#include "host/models/hub/hub.hpp"
#include "host/text/tokenizer/tokenizer.hpp"

namespace tensai {
namespace {

// The draft model gets this many times less memory for state.
constexpr size_t kDraftShare = 4;

Checkpoint described(Checkpoint checkpoint, const Log& log) {
  log.detail("model: " + describe_checkpoint(checkpoint));
  return checkpoint;
}

Plan plan_with_plugins(Checkpoint& checkpoint, const ModelOptions& options) {
  Registry registry(plugin_folders(options.plugin_folders), host_services());
  adopt_text_rules(checkpoint, registry);
  PlanOptions plan = options.plan;
  plan.place.state_bytes = options.engine.state_bytes;
  plan.place.chunk_rows = options.engine.chunk_rows;
  return make_plan(checkpoint, registry, plan);
}

size_t layers_on_gpus(const Placement& placement) {
  return std::ranges::count_if(placement.layers, [&](const PlacedLayer& layer) {
    return std::ranges::any_of(layer.devices,
                               [&](size_t device) { return placement.devices[device].is_gpu(); });
  });
}

// Models of one family differ in their control tokens and padding, which costs only a few drafts.
void check_same_vocabulary(const Checkpoint& large, const Checkpoint& draft,
                           std::string_view draft_name) {
  const Tokenizer wanted = Tokenizer::load(large);
  const Tokenizer found = Tokenizer::load(draft);
  for (Token token = 0; std::cmp_less(token, std::min(wanted.size(), found.size())); ++token) {
    const auto is_text = [&](const Tokenizer& of) {
      return !of.is_control(token) && !of.piece(token).empty();
    };
    if (!is_text(wanted) || !is_text(found) || wanted.piece(token) == found.piece(token)) continue;
    fail(
        "the draft model {} has another vocabulary: its token {} is {:?}, and the model's is {:?}; "
        "give -draft a smaller model of the same family",
        draft_name, token, found.piece(token), wanted.piece(token));
  }
}

}  // namespace

OpenedModel::OpenedModel(const ModelOptions& options, Log log)
    : log_(std::move(log)),
      options_(options),
      checkpoint_(described(
          Checkpoint::open(resolve_supported_model(options.reference, options.plugin_folders)),
          log_)),
      plan_(plan_with_plugins(checkpoint_, options)),
      most_drafts_(options.most_drafts.value_or(
          plan_.placement.batch_invariant() || !options.draft.empty() ? kMostRows : 0)) {
  if (plan_.precision.forced_by_memory) {
    log_.notice(fmt::format("using {}; this costs accuracy, and -q8 or -q4 makes the choice",
                            plan_.precision.reason));
  }
  if (plan_.placement.overflows && options.plan.precision == Precision::automatic &&
      plan_.precision.chosen == Precision::q8) {
    log_.notice(
        "int8 does not all fit in the GPU's memory; -q4 would be faster, and less accurate");
  }
  if (!plan_.graph.skipped_settings.empty()) log_.notice(describe_skipped_settings(plan_.graph));
  if (plan_.context > plan_.graph.context_length) {
    log_.notice(fmt::format("the context of {} tokens is longer than the model's own {}",
                            plan_.context, plan_.graph.context_length));
  }
  tell_of_unused_gpus(plan_.placement, options.plan.gpus, log_);
  if (most_drafts_ == 0) return;
  if (!plan_.placement.batch_invariant()) {
    log_.notice(fmt::format("{} is not batch-invariant, so speculation may change the reply",
                            plan_.placement.backends()));
  }
  if (options.draft.empty()) return;
  ModelOptions small = options;
  small.reference = std::exchange(small.draft, {});
  small.most_drafts = 0;
  small.engine.state_bytes /= kDraftShare;
  small.plan = {.precision = options.plan.precision,
                .backends = options.plan.backends,
                .cache = options.plan.cache,
                .gpus = options.plan.gpus,
                .self_test = options.plan.self_test,
                .place = options.plan.place};
  draft_ = std::make_unique<OpenedModel>(small, log_);
  check_same_vocabulary(checkpoint_, draft_->checkpoint(), options.draft);
}

Engine& OpenedModel::engine() {
  if (engine_) return *engine_;
  const PlanOptions& asked = options_.plan;
  const bool may_use_fewer = asked.gpus == GpuUse::discrete && asked.backends.empty() &&
                             asked.place.gpu_layers == SIZE_MAX && !asked.open_remote;
  while (!engine_) {
    const size_t layers = layers_on_gpus(plan_.placement);
    ModelOptions fewer = options_;
    fewer.plan.precision = plan_.precision.chosen;
    fewer.plan.place.gpu_layers = layers / 2;
    try {
      load();
    } catch (const DeviceFull& full) {
      if (!may_use_fewer || layers == 0) {
        fail("{}; give it fewer with -gpu-layers, or use -cpu", full.what());
      }
      log_.notice(fmt::format("{}; trying again with -gpu-layers {}", full.what(), layers / 2));
      plan_ = plan_with_plugins(checkpoint_, fewer);
    }
  }
  return *engine_;
}

void OpenedModel::load() {
  log_.detail(describe_plan(plan_));
  const Stopwatch loading;
  engine_.emplace(std::move(plan_), options_.engine);
  log_.detail(fmt::format("loaded: weights read in {:.0f} ms; threads: {}; pool for state: {}",
                          loading.seconds() * 1000, engine_->threads(),
                          describe_bytes(engine_->pages().budget_bytes())));
}

SpeculationOptions OpenedModel::speculation() {
  if (!draft_) return {most_drafts_};
  draft_->options_.engine.pool = &engine().pool();
  draft_->options_.engine.state_bytes = engine().pages().budget_bytes() / kDraftShare;
  return {most_drafts_, &draft_->engine()};
}

bool OpenedModel::has_changed_files() const {
  return (engine_ && engine_->has_changed_files()) || (draft_ && draft_->has_changed_files());
}

std::vector<std::filesystem::path> OpenedModel::file_paths() const {
  std::vector<std::filesystem::path> paths = checkpoint_.file_paths();
  if (draft_) std::ranges::move(draft_->file_paths(), std::back_inserter(paths));
  return paths;
}

Speculator& OpenedModel::speculator() {
  return speculator_ ? *speculator_ : speculator_.emplace(engine(), speculation());
}

Checkpoint open_for_text(std::string_view reference, const Log& log,
                         std::span<const std::filesystem::path> first_folders) {
  const std::filesystem::path path = resolve_model(reference, ModelFiles::without_weights);
  Checkpoint checkpoint = described(Checkpoint::open_without_weights(path), log);
  Registry registry(plugin_folders(first_folders), host_services());
  adopt_text_rules(checkpoint, registry);
  return checkpoint;
}

std::vector<Plugin> try_plugins(std::span<const std::filesystem::path> first_folders) {
  Registry registry(plugin_folders(first_folders), host_services());
  for (Plugin& plugin : registry.plugins()) {
    if (registry.open(plugin) && plugin.manifest.kind == "backend") open_devices(registry, plugin);
  }
  return {registry.plugins().begin(), registry.plugins().end()};
}

}  // namespace tensai
