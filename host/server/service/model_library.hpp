#pragma once

#include <map>
#include <mutex>

#include "host/server/http/api_error.hpp"
#include "host/server/service/served_model.hpp"

namespace tensai {

struct LibraryOptions {
  // References as -model takes them. The first of each role answers requests that name none.
  std::vector<std::string> models;
  std::string embed_model;
  std::string rerank_model;
  std::string unnamed_default;       // a name on the hub, for when `models` is empty
  std::vector<std::string> aliases;  // further names of those first ones; "*" is any
  HubOptions hub;                    // where the other models are

  // For every model, but its draft, projector and adapters only for the first. It needs a runtime.
  ModelOptions model;
  GenerationOptions generation;  // its chat template is only for the first, too
  EmbedOptions embed;            // and its pooling and prefix only for those that are named
  size_t queue = 256;
};

// What each name that a client may give stands for: a model of the command line, or a cached one,
// and never a path. Any thread may call it.
class ModelLibrary {
 public:
  // Finds the models that the options name, and downloads them if need be.
  ModelLibrary(LibraryOptions options, Log log);

  std::span<const ServedModel> named() const { return named_; }

  // Refuses with a 404 if there is none. Without a role, the model has its usual one.
  ServedModel find(std::string_view name, std::optional<Role> role);
  // The default's name, if that is what `name` means and it has yet to be downloaded.
  std::optional<std::string> missing_default(std::string_view name) const;
  // As `find`, but only by a cached model's own names.
  LocalModel find_cached(std::string_view name) const;
  bool is_named(std::string_view name) const;
  bool knows(std::string_view name) const;

  // The named ones first, and none that would not load.
  std::vector<ServedModel> list();
  // If its files can no longer be read, only what its name and role tell, so that a list is whole.
  ModelDescription describe(const ServedModel& served);
  // Why a client can't have it, in words that do not tell where it lies on the disk.
  ApiError explain(const ServedModel& served, const std::string& failure);

 private:
  void add_named(const std::string& reference, std::optional<Role> role);
  ServedModel serve_cached(const LocalModel& files, std::optional<Role> role);
  ServedModel make_served(const LocalModel& files, Role role, const ModelOptions& model,
                          bool is_named) const;
  bool means_default(std::string_view name) const;
  const ServedModel* find_named(std::string_view name, std::optional<Role> role) const;
  const ModelDescription& facts_of(const LocalModel& files,
                                   const std::optional<TemplateSource>& from_user = {});

  LibraryOptions options_;
  Log log_;
  std::vector<ServedModel> named_;
  std::mutex mutex_;
  std::map<std::string, ModelDescription> facts_;  // by path and digest
};

}  // namespace tensai
