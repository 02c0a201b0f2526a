#include "host/server/service/serve.hpp"

#include "host/core/support/fail.hpp"
#include "host/models/catalog/supported_model.hpp"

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

ModelOptions resolved(ModelOptions model) {
  model.reference = resolve_supported_model(model.reference, model.plugin_folders);
  return model;
}

// Null for an empty reference.
std::unique_ptr<ModelSlot> load_encoder(const ServeOptions& options, const std::string& reference,
                                        bool ranks, const Log& log) {
  if (reference.empty()) return nullptr;
  ModelOptions model = options.model;
  // The flags that save memory are meant for the large model, and cost a small one its accuracy.
  if (reference != model.reference) {
    model.plan.context = 0;
    model.plan.requantize = false;
    if (model.plan.precision == Precision::q4) model.plan.precision = Precision::automatic;
  }
  model.reference = reference;
  EmbedOptions embed = options.embed;
  embed.ranks = ranks;
  const size_t most_jobs = options.generation.batch.parallel + options.queue;
  const auto load = [=, model = resolved(model)] {
    return std::make_unique<EncoderService>(model, embed, most_jobs, log);
  };
  return std::make_unique<ModelSlot>(id_of(reference), ranks ? "rerank" : "embedding", load, log);
}

}  // namespace

Served load_models(ServeOptions options, const Log& log) {
  const std::string id = id_of(options.model.reference);
  if (!options.model.runtime) options.model.runtime = make_runtime(options.model);
  options.model.takes_pictures = true;
  Served served{options.model.runtime};
  const ModelOptions model = resolved(options.model);
  if (const ModelKind kind = kind_of(model); kind == ModelKind::decoder) {
    const auto load = [=] {
      return std::make_unique<GenerationService>(model, options.generation, options.queue, log);
    };
    served.generator = std::make_unique<ModelSlot>(id, "generation", load, log);
  } else {
    const bool ranks = kind == ModelKind::cross_encoder;
    std::string& role = ranks ? options.rerank_model : options.embed_model;
    if (!role.empty()) {
      fail("{} is an encoder itself: leave out {}, or give -model one that generates", id,
           ranks ? "-rerank" : "-embed");
    }
    role = options.model.reference;
  }
  served.embedder = load_encoder(options, options.embed_model, false, log);
  served.ranker = load_encoder(options, options.rerank_model, true, log);
  return served;
}

void serve(ServeOptions options, const Log& log) {
  AccessOptions& access = options.routes.access;
  if (!access.api_keys.empty()) options.http.loopback_only = false;
  options.model.runtime = make_runtime(options.model);
  options.http.ledger = &options.model.runtime->memory();
  HttpServer server(options.http);
  access.any_address = !server.on_loopback();
  access.hosts.push_back(options.http.host);

  Routes routes(options.routes, load_models(options, log), log);
  server.run(routes, [&] {
    log.notice(fmt::format("serving {} at {}", id_of(options.model.reference), server.url()));
  });
}

}  // namespace tensai
