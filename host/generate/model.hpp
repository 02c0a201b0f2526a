#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "host/engine/engine.hpp"
#include "host/generate/log.hpp"

namespace tensai {

struct ModelOptions {
  std::string reference;                              // as `resolve_model` takes it
  std::vector<std::filesystem::path> plugin_folders;  // searched first
  PlanOptions plan;
  EngineOptions engine;
};

// A model that has been found, validated and planned. Its weights are read only when the engine is
// first asked for, so that bad input can be refused before that.
class Model {
 public:
  Model(const ModelOptions& options, Log log);
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;

  const Checkpoint& checkpoint() const { return checkpoint_; }
  const Plan& plan() const { return engine_ ? engine_->plan() : plan_; }
  const Log& log() const { return log_; }
  Engine& engine();

 private:
  Log log_;
  EngineOptions engine_options_;
  Checkpoint checkpoint_;
  Plan plan_;  // until the engine takes it
  std::optional<Engine> engine_;
};

// Enough for a model's tokenizer and template: no plugin, and no download of a folder's weights.
Checkpoint open_for_text(std::string_view reference, const Log& log);

// The registry with every plugin opened, so that each unusable one has its reason.
std::vector<Plugin> try_plugins(std::span<const std::filesystem::path> first_folders);

}  // namespace tensai
