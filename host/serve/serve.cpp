#include "host/serve/serve.hpp"

#include "host/hub/hub.hpp"
#include "host/support/fail.hpp"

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

// An encoder or a cross-encoder, with its thread.
class EncoderService {
 public:
  // Loads nothing for an empty reference.
  EncoderService(const ServeOptions& options, const std::string& reference, bool ranks,
                 const Log& log) {
    if (reference.empty()) return;
    ModelOptions model = options.model;
    if (reference != model.reference) model.plan.context = 0;
    model.reference = reference;
    EmbedOptions embed = options.embed;
    embed.ranks = ranks;
    served_ = {&queue_.emplace(embedder_.emplace(model, embed, log),
                               options.batch.parallel + options.queue),
               id_of(reference)};
  }

  const ServedEncoder& served() const { return served_; }

 private:
  std::optional<Embedder> embedder_;
  std::optional<EmbedQueue> queue_;
  ServedEncoder served_;
};

}  // namespace

void serve(ServeOptions options, const Log& log) {
  AccessOptions& access = options.routes.access;
  if (!access.api_key.empty()) options.http.loopback_only = false;
  HttpServer server(options.http);
  access.any_address = !server.on_loopback();
  access.hosts.push_back(options.http.host);

  const std::string id = id_of(options.model.reference);
  ModelOptions resolved = options.model;
  resolved.reference = resolve_model(resolved.reference);
  std::optional<OpenedModel> model;
  std::optional<Completer> completer;
  if (const ModelKind kind = kind_of(resolved); kind == ModelKind::decoder) {
    model.emplace(resolved, log);
    options.routes.defaults.reply.sampling = options.sampling(*model);
    options.batch.speculation = model->speculation();
    completer.emplace(*model, options.chat_template, options.batch, options.queue);
  } else {
    const bool ranks = kind == ModelKind::cross_encoder;
    std::string& role = ranks ? options.rerank_model : options.embed_model;
    if (!role.empty()) {
      fail("{} is an encoder itself: leave out {}, or give -model one that generates", id,
           ranks ? "-rerank" : "-embed");
    }
    role = options.model.reference;
  }
  const EncoderService embedder(options, options.embed_model, false, log);
  const EncoderService ranker(options, options.rerank_model, true, log);

  Routes routes(std::move(options.routes),
                {completer ? &*completer : nullptr, id, embedder.served(), ranker.served()}, log);
  server.run(routes, [&] { log.notice(fmt::format("serving {} at {}", id, server.url())); });
}

}  // namespace tensai
