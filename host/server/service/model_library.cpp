#include "host/server/service/model_library.hpp"

#include <fmt/format.h>

#include "host/core/platform/machine.hpp"
#include "host/core/support/fail.hpp"
#include "host/inference/model/model_defaults.hpp"
#include "host/server/protocols/ollama_replies.hpp"
#include "host/server/service/model_facts.hpp"

namespace tensai {
namespace {

// Clients are not told where a model lies on the disk.
std::string id_of(const std::string& reference) {
  std::error_code absent;
  if (!std::filesystem::exists(reference, absent)) return reference;
  std::filesystem::path path = std::filesystem::absolute(reference).lexically_normal();
  if (!path.has_filename()) path = path.parent_path();
  return path.extension() == ".gguf" ? path.stem() : path.filename();
}

ApiError load_failure(const LocalModel& files, std::string message) {
  for (const std::filesystem::path& path : {files.path, files.projector, files.adapter}) {
    if (!path.has_parent_path()) continue;
    const std::string folder = path.parent_path() / "";
    for (size_t at = 0; (at = message.find(folder, at)) != std::string::npos;) {
      message.erase(at, folder.size());
    }
  }
  return {{500, "model_not_loaded", "model"},
          fmt::format("{} cannot be loaded: {}", files.name, message)};
}

// Ollama's clients add the tag to a name that has none.
std::string_view untagged(std::string_view name) {
  if (name.ends_with(kLatestTag)) name.remove_suffix(kLatestTag.size());
  return name;
}

Role role_of(ModelKind kind) {
  if (kind == ModelKind::decoder) return Role::generation;
  return kind == ModelKind::encoder ? Role::embedding : Role::rerank;
}

Role usual_role(const ModelDescription& model) {
  if (model.can("completion")) return Role::generation;
  return model.can("rerank") ? Role::rerank : Role::embedding;
}

struct RoleWords {
  std::string_view kind;
  std::string_view capability;
  std::string_view verb;
  std::string_view route;
  std::string_view flag;
};

const RoleWords& words_for(Role role) {
  static constexpr RoleWords kWords[] = {
      {"generation", "completion", "generate", "/v1/chat/completions", "-model"},
      {"embedding", "embedding", "embed", "/v1/embeddings", "-embed"},
      {"rerank", "rerank", "rank", "/v1/rerank", "-rerank"}};
  return kWords[std::to_underlying(role)];
}

ApiError wrong_role(const std::string& id, Role own, Role wanted) {
  return {{.param = "model"},
          fmt::format("{} {}cannot {}: use {}", id,
                      own == Role::generation ? "" : "is an encoder, which ",
                      words_for(wanted).verb, words_for(own).route)};
}

ModelOptions without_extras(ModelOptions model) {
  model.draft.clear();
  model.mmproj.clear();
  model.adapters.clear();
  // The other ranks hold one model's layers.
  model.plan.open_remote = nullptr;
  return model;
}

// The flags that save memory are meant for the large model, and cost a small one its accuracy.
ModelOptions for_side_encoder(ModelOptions model) {
  model.plan.context = 0;
  model.plan.requantize = false;
  if (model.plan.precision == Precision::q4) model.plan.precision = Precision::automatic;
  return without_extras(std::move(model));
}

}  // namespace

ModelLibrary::ModelLibrary(LibraryOptions options, Log log)
    : options_(std::move(options)), log_(std::move(log)) {
  options_.model.takes_pictures = true;
  for (const std::string& reference : options_.models) add_named(reference, std::nullopt);
  if (!options_.embed_model.empty()) add_named(options_.embed_model, Role::embedding);
  if (!options_.rerank_model.empty()) add_named(options_.rerank_model, Role::rerank);
}

void ModelLibrary::add_named(const std::string& reference, std::optional<Role> role) {
  LocalModel files = locate_model(reference, options_.model.plugin_folders);
  files.name = id_of(reference);
  const bool is_first = !role && named_.empty();
  ModelOptions model = is_first ? options_.model : without_extras(options_.model);
  if (!role) {
    role = role_of(kind_of(with_companions(without_extras(model), files)));
  } else if (!std::ranges::contains(options_.models, reference)) {
    model = for_side_encoder(std::move(model));
  }
  if (!model.mmproj.empty()) files.projector = resolve_model(model.mmproj);
  const auto add = [&](ServedModel served) {
    if (const ServedModel* twin = find_named(served.id, served.role);
        twin && twin->role == served.role) {
      fail("two models would be served as {}: leave one out, or rename it", served.id);
    }
    named_.push_back(std::move(served));
  };
  ServedModel served = make_served(files, *role, model, true);
  if (!model.adapters.empty()) served.adapter = kNoAdapter;
  add(served);
  for (const AdapterOptions& adapter : model.adapters) {
    ++served.adapter;
    served.id = id_of(adapter.reference);
    add(served);
  }
}

ServedModel ModelLibrary::make_served(const LocalModel& files, Role role, const ModelOptions& model,
                                      bool is_named) const {
  GenerationOptions generation = options_.generation;
  if (!is_named || !named_.empty()) generation.chat_template.reset();
  EmbedOptions embed =
      is_named ? options_.embed : EmbedOptions{.truncate = options_.embed.truncate};
  embed.ranks = role == Role::rerank;
  ServedModel served{files.name, role, files, generation.chat_template, kAllAdapters, is_named};
  served.key = fmt::format("{}\n{}\n{}\n{}", words_for(role).kind, files.path.string(),
                           files.projector.string(), files.adapter.string());
  served.load = [=, queue = options_.queue,
                 log = log_](MemoryBudget& memory) -> std::unique_ptr<Service> {
    ModelOptions own = with_companions(model, files);
    // A stored limit would save nothing, since state is allocated as it is used.
    own.plan.context = model.plan.context;
    own.engine.memory = &memory;
    own.plan.free_bytes = memory.available(free_memory());
    own.plan.shortens_context = !is_named;
    if (role == Role::generation) {
      return std::make_unique<GenerationService>(own, generation, queue, log);
    }
    return std::make_unique<EncoderService>(own, embed, generation.batch.parallel + queue, log);
  };
  return served;
}

ServedModel ModelLibrary::serve_cached(const LocalModel& files, std::optional<Role> role) {
  if (!role) role = usual_role(facts_of(files));
  const ModelOptions& model = options_.model;
  ServedModel served = make_served(
      files, *role, role == Role::generation ? without_extras(model) : for_side_encoder(model),
      false);
  // Under another name, a model of the command line is still run as that says.
  if (const auto same = std::ranges::find(named_, served.key, &ServedModel::key);
      same != named_.end()) {
    served.chat_template = same->chat_template;
    served.adapter = same->adapter;
    served.is_named = true;
    served.load = same->load;
  }
  return served;
}

// One of that role if there is one, and otherwise any.
const ServedModel* ModelLibrary::find_named(std::string_view name, std::optional<Role> role) const {
  const ServedModel* found = nullptr;
  for (const ServedModel& served : named_) {
    if (untagged(served.id) != untagged(name)) continue;
    if (served.role == role) return &served;
    if (found == nullptr) found = &served;
  }
  return found;
}

bool ModelLibrary::means_default(std::string_view name) const {
  return name.empty() || untagged(name) == "tensai" ||
         std::ranges::any_of(options_.aliases, [&](std::string_view alias) {
           return alias == "*" || untagged(alias) == untagged(name);
         });
}

bool ModelLibrary::is_named(std::string_view name) const {
  return find_named(name, std::nullopt) != nullptr;
}

bool ModelLibrary::knows(std::string_view name) const {
  return is_named(name) || means_default(name) || find_local_model(name, options_.hub);
}

std::optional<std::string> ModelLibrary::missing_default(std::string_view name) const {
  const std::string& own = options_.unnamed_default;
  if (own.empty() || is_named(name) || !(means_default(name) || untagged(name) == own)) return {};
  return find_local_model(own, options_.hub) ? std::nullopt : std::optional(own);
}

ServedModel ModelLibrary::find(std::string_view name, std::optional<Role> role) {
  const ServedModel* named = find_named(name, role);
  if (named != nullptr && (!role || named->role == role)) return *named;
  if (means_default(name)) {
    const Role wanted = role.value_or(Role::generation);
    const auto first = std::ranges::find(named_, wanted, &ServedModel::role);
    if (first != named_.end()) return *first;
    if (wanted != Role::generation) {
      fail("no model {}s here unless the request names one: do that, or serve with {} MODEL",
           words_for(wanted).verb, words_for(wanted).flag);
    }
    if (options_.unnamed_default.empty()) {
      if (!role) return named_.front();
      throw wrong_role(named_.front().id, named_.front().role, wanted);
    }
    name = options_.unnamed_default;
  } else if (named != nullptr) {
    return serve_cached(named->files, role);
  }
  return serve_cached(find_cached(name), role);
}

LocalModel ModelLibrary::find_cached(std::string_view name) const {
  if (auto files = find_local_model(name, options_.hub)) return *std::move(files);
  refuse({404, "model_not_found", "model"},
         "the model '{:.200}' is not served here: ask for {}one of /v1/models, pull it, or add the "
         "name with -alias",
         name, named_.empty() ? "" : text("'", named_.front().id, "' or another "));
}

// Cached models are listed often, and planning one takes tens of milliseconds.
const ModelDescription& ModelLibrary::facts_of(const LocalModel& files,
                                               const std::optional<TemplateSource>& from_user) {
  const std::scoped_lock lock(mutex_);
  const std::string key =
      text(files.path.string(), files.projector.string(), files.digest, from_user ? "+" : "");
  if (const auto known = facts_.find(key); known != facts_.end()) return known->second;
  try {
    ModelDescription facts = read_model_facts(files, *options_.model.runtime, from_user);
    return facts_[key] = std::move(facts);
  } catch (const Error& error) {
    throw load_failure(files, error.what());
  }
}

ModelDescription ModelLibrary::describe(const ServedModel& served) {
  ModelDescription model;
  try {
    model = facts_of(served.files, served.chat_template);
  } catch (const Error& error) {
    log_.detail(error.what());
  }
  model.id = served.id;
  const RoleWords& words = words_for(served.role);
  model.kind = words.kind;
  if (!model.can(words.capability)) model.capabilities.emplace_back(words.capability);
  return model;
}

std::vector<ServedModel> ModelLibrary::list() {
  std::vector<ServedModel> models = named_;
  std::vector<LocalModel> cached = local_models(options_.hub);
  const auto is_default = [&](const LocalModel& files) {
    return files.name == options_.unnamed_default;
  };
  std::ranges::stable_partition(cached, is_default);
  for (const LocalModel& files : cached) {
    if (is_named(files.name) || (means_default(files.name) && !is_default(files))) continue;
    try {
      models.push_back(serve_cached(files, std::nullopt));
    } catch (const Error& error) {
      log_.detail(error.what());
    }
  }
  return models;
}

ApiError ModelLibrary::explain(const ServedModel& served, const std::string& failure) {
  if (!served.is_named) {
    const ModelDescription& model = facts_of(served.files);
    if (!model.can(words_for(served.role).capability)) {
      return wrong_role(served.id, usual_role(model), served.role);
    }
  }
  log_.notice(fmt::format("{} cannot be loaded: {}", served.id, failure));
  return load_failure(served.files, failure);
}

}  // namespace tensai
