#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "host/core/engine/engine.hpp"
#include "host/core/engine/runtime.hpp"
#include "host/inference/batch/prefix_store_options.hpp"
#include "host/inference/media/vision.hpp"
#include "host/inference/model/log.hpp"
#include "host/inference/speculate/speculator.hpp"

namespace tensai {

// For `PackCacheOptions::least_bytes`: packing even a small encoder takes far longer than a pass.
inline constexpr size_t kLeastCachedEncoderBytes = size_t{4} << 20;

// A LoRA adapter.
struct AdapterOptions {
  std::string reference;  // a PEFT folder, or a GGUF as `resolve_model` takes it
  float scale = 1;
};

struct ModelOptions {
  std::string reference;                              // as `resolve_model` takes it
  std::vector<std::filesystem::path> plugin_folders;  // searched first
  PlanOptions plan;
  EngineOptions engine;
  // For one reply in one step. Nothing: no limit with a draft model or batch-invariant backends,
  // and otherwise 0.
  std::optional<size_t> most_drafts;
  std::string draft;  // a small model of the same vocabulary, as `reference`; empty for none
  bool takes_pictures = false;  // if its family can read them
  std::string mmproj;           // the file with a GGUF's vision tower, as `reference`
  // Shared with other models, in place of `plugin_folders` and the engine's threads. Null: its own.
  std::shared_ptr<Runtime> runtime;
  std::vector<AdapterOptions> adapters;  // among which `Sharing::adapter` chooses
  PrefixStoreOptions prefix_store;       // for the batch that will run it
};

std::shared_ptr<Runtime> make_runtime(const ModelOptions& options);

// A model that has been found, validated and planned. Its weights are read only when the engine is
// first asked for, so that bad input can be refused before that.
class OpenedModel {
 public:
  OpenedModel(const ModelOptions& options, Log log);
  OpenedModel(const OpenedModel&) = delete;
  OpenedModel& operator=(const OpenedModel&) = delete;

  const Checkpoint& checkpoint() const { return checkpoint_; }
  const Plan& plan() const { return engine_ ? engine_->plan() : plan_; }
  const Log& log() const { return log_; }
  const PrefixStoreOptions& prefix_store() const { return options_.prefix_store; }
  Engine& engine();
  // This reads the weights too, and the draft model's.
  SpeculationOptions speculation();
  // Null unless it takes pictures.
  Vision* vision() { return vision_.get(); }

  // These count the files of the draft model and the vision tower too. Any thread may call them
  // once the weights are read.
  bool has_changed_files() const;
  std::vector<std::filesystem::path> file_paths() const;
  std::string_view lost_device() const { return engine_ ? engine_->lost_device() : ""; }

 private:
  std::unique_ptr<Vision> open_vision();
  std::unique_ptr<Engine> load_program(const std::string& program);
  Plan make_text_plan(const ModelOptions& options);
  EngineOptions engine_options() const;
  void load();

  Log log_;
  ModelOptions options_;
  Checkpoint checkpoint_;
  std::optional<Checkpoint> mmproj_;
  std::unique_ptr<Vision> vision_;
  Plan plan_;  // until the engine takes it
  std::optional<Engine> engine_;
  size_t most_drafts_;
  std::unique_ptr<OpenedModel> draft_;
};

// Enough for a model's tokenizer and template: it needs no plugin, and no download of a folder's
// weights.
Checkpoint open_for_text(std::string_view reference, const Log& log,
                         std::span<const std::filesystem::path> first_folders = {});

// The registry with every plugin opened, so that each unusable one has its reason.
std::vector<Plugin> try_plugins(std::span<const std::filesystem::path> first_folders);

}  // namespace tensai
