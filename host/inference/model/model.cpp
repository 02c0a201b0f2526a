#include "host/inference/model/model.hpp"

#include <fmt/format.h>

#include <utility>

#include "host/core/checkpoint/model_file.hpp"
#include "host/core/engine/family_text.hpp"
#include "host/core/graph/builder.hpp"
#include "host/core/scheduler/device_memory.hpp"
#include "host/core/support/fail.hpp"
#include "host/inference/model/adapter_files.hpp"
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

ModelOptions with_runtime(ModelOptions options) {
  if (!options.runtime) options.runtime = make_runtime(options);
  return options;
}

// For what runs beside a text model, on this machine alone.
PlanOptions side_options(const PlanOptions& text) {
  return {.precision = text.precision,
          .free_bytes = text.free_bytes,
          .backends = text.backends,
          .cache = text.cache,
          .gpus = text.gpus,
          .self_test = text.self_test,
          .place = text.place};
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

std::vector<std::shared_ptr<const Adapter>> open_adapters(const ModelOptions& options) {
  std::vector<std::shared_ptr<const Adapter>> adapters;
  for (const auto& [reference, scale] : options.adapters) {
    if (options.plan.open_remote) fail("-lora does not work across several ranks");
    if (options.plan.exposes_matmuls) fail("an importance matrix is measured without -lora");
    const bool is_there = is_present(reference);
    if (!is_there && !reference.ends_with(".gguf"))
      fail("the adapter {} does not exist: give a PEFT folder or a .gguf file", reference);
    adapters.push_back(read_adapter(
        is_there ? std::filesystem::path(reference) : resolve_model(reference), scale));
  }
  return adapters;
}

// Only a GGUF says what it is for.
void check_same_family(const Checkpoint& adapter, const Checkpoint& base, Registry& registry) {
  const std::string_view wanted = adapter.architecture();
  if (wanted.empty() ||
      std::ranges::contains(registry.family_for(base.architecture()).manifest.architectures,
                            wanted))
    return;
  fail("{}: it is for a {} model, and {} is {}", adapter.path().string(), wanted,
       base.path().string(), base.architecture());
}

}  // namespace

std::shared_ptr<Runtime> make_runtime(const ModelOptions& options) {
  return std::make_shared<Runtime>(RuntimeOptions{options.plugin_folders, options.engine.threads});
}

OpenedModel::OpenedModel(const ModelOptions& options, Log log)
    : log_(std::move(log)),
      options_(with_runtime(options)),
      checkpoint_(described(
          Checkpoint::open(resolve_supported_model(options.reference, options.plugin_folders)),
          log_)),
      vision_(options.takes_pictures ? open_vision() : nullptr),
      plan_(make_text_plan(options)),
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
  ModelOptions small = options_;
  small.reference = std::exchange(small.draft, {});
  small.most_drafts = 0;
  small.engine.state_bytes /= kDraftShare;
  small.takes_pictures = false;
  small.adapters.clear();
  small.plan = side_options(options.plan);
  draft_ = std::make_unique<OpenedModel>(small, log_);
  check_same_vocabulary(checkpoint_, draft_->checkpoint(), options.draft);
}

std::unique_ptr<Vision> OpenedModel::open_vision() {
  if (!options_.mmproj.empty()) {
    mmproj_ = described(Checkpoint::open(resolve_model(options_.mmproj, ModelFiles::all)), log_);
  }
  const Checkpoint& source = mmproj_ ? *mmproj_ : checkpoint_;
  auto pipeline = options_.runtime->with_registry([&](Registry& registry) {
    return FamilyPipeline::open(pipeline_family(source, registry), source,
                                std::bind_front(&OpenedModel::load_program, this));
  });
  if (pipeline) return std::make_unique<Vision>(std::move(pipeline));
  if (mmproj_)
    fail("{} has no vision tower: -mmproj takes a file named mmproj-*.gguf", options_.mmproj);
  return nullptr;
}

std::unique_ptr<Engine> OpenedModel::load_program(const std::string& program) {
  PlanOptions options = side_options(options_.plan);
  options.program = program;
  options.cache.least_bytes = kLeastCachedEncoderBytes;
  Plan plan = options_.runtime->with_registry([&](Registry& registry) {
    return make_plan(mmproj_ ? *mmproj_ : checkpoint_, registry, options);
  });
  if (!plan.graph.skipped_settings.empty()) log_.notice(describe_skipped_settings(plan.graph));
  log_.detail(fmt::format("program {}: {} on {}", program,
                          describe_bytes(plan.placement.weight_bytes()),
                          plan.placement.backends()));
  // A program takes all its rows in one step.
  EngineOptions engine = engine_options();
  engine.chunk_rows = plan.context;
  return std::make_unique<Engine>(std::move(plan), engine);
}

Plan OpenedModel::make_text_plan(const ModelOptions& options) {
  PlanOptions plan = options.plan;
  plan.takes_media = vision_ != nullptr;
  plan.place.state_bytes = options.engine.state_bytes;
  plan.place.chunk_rows = options.engine.chunk_rows;
  plan.adapters = open_adapters(options);
  return options_.runtime->with_registry([&](Registry& registry) {
    for (const auto& adapter : plan.adapters)
      check_same_family(adapter->file, checkpoint_, registry);
    adopt_text_rules(checkpoint_, registry);
    return make_plan(checkpoint_, registry, plan);
  });
}

EngineOptions OpenedModel::engine_options() const {
  EngineOptions engine = options_.engine;
  engine.pool = &options_.runtime->pool();
  if (engine.memory == nullptr) engine.memory = &options_.runtime->memory();
  return engine;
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
      plan_ = make_text_plan(fewer);
    }
  }
  return *engine_;
}

void OpenedModel::load() {
  log_.detail(describe_plan(plan_));
  const Stopwatch loading;
  engine_.emplace(std::move(plan_), engine_options());
  log_.detail(fmt::format("loaded: weights read in {:.0f} ms; threads: {}; pool for state: {}",
                          loading.seconds() * 1000, engine_->threads(),
                          describe_bytes(engine_->pages().budget_bytes())));
}

SpeculationOptions OpenedModel::speculation() {
  if (!draft_) return {most_drafts_};
  draft_->options_.engine.state_bytes = engine().pages().budget_bytes() / kDraftShare;
  return {most_drafts_, &draft_->engine()};
}

bool OpenedModel::has_changed_files() const {
  return (engine_ && engine_->has_changed_files()) || (draft_ && draft_->has_changed_files()) ||
         (vision_ && vision_->has_changed_files());
}

std::vector<std::filesystem::path> OpenedModel::file_paths() const {
  std::vector<std::filesystem::path> paths = checkpoint_.file_paths();
  if (draft_) std::ranges::move(draft_->file_paths(), std::back_inserter(paths));
  if (mmproj_) std::ranges::move(mmproj_->file_paths(), std::back_inserter(paths));
  return paths;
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
