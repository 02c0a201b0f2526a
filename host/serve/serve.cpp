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

}  // namespace

void serve(ServeOptions options, const Log& log) {
  AccessOptions& access = options.routes.access;
  if (!access.api_key.empty()) options.http.loopback_only = false;
  HttpServer server(options.http);
  access.any_address = !server.on_loopback();
  access.hosts.push_back(options.http.host);

  Served served{.completer_id = id_of(options.model.reference),
                .embedder_id = id_of(options.embed_model)};
  options.model.reference = resolve_model(options.model.reference);
  ModelOptions embed_model = options.model;
  embed_model.most_drafts = 0;
  std::optional<OpenedModel> model;
  std::optional<Completer> completer;
  if (is_encoder(options.model)) {
    if (!options.embed_model.empty()) {
      fail("{} is an encoder itself: leave out -embed, or give -model one that generates",
           served.completer_id);
    }
    served.embedder_id = served.completer_id;
  } else {
    model.emplace(options.model, log);
    options.routes.defaults.reply.sampling = options.sampling(*model);
    options.batch.speculation = model->speculation();
    served.completer =
        &completer.emplace(*model, options.chat_template, options.batch, options.queue);
    embed_model.reference = options.embed_model;
    embed_model.plan.context = 0;
  }

  std::optional<Embedder> embedder;
  std::optional<EmbedQueue> embed_queue;
  if (!embed_model.reference.empty()) {
    served.embedder = &embedder.emplace(embed_model, options.embed, log);
    served.embed_queue = &embed_queue.emplace(*embedder, options.batch.parallel + options.queue);
  }

  const std::string id = model ? served.completer_id : served.embedder_id;
  Routes routes(std::move(options.routes), std::move(served), log);
  server.run(routes, [&] { log.notice(fmt::format("serving {} at {}", id, server.url())); });
}

}  // namespace tensai
