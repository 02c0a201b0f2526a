#include "host/server/service/serve.hpp"

#include <fmt/format.h>

namespace tensai {

void serve(ServeOptions options, const Log& log) {
  AccessOptions& access = options.access;
  if (!access.api_keys.empty()) options.http.loopback_only = false;
  ModelOptions& model = options.site.library.model;
  model.runtime = std::make_shared<Runtime>(
      RuntimeOptions{model.plugin_folders, model.engine.threads, options.memory_bytes});
  options.http.ledger = &model.runtime->memory();
  HttpServer server(options.http);
  access.any_address = !server.on_loopback();
  access.hosts.push_back(options.http.host);

  Routes routes(access, options.site, log);
  server.run(routes, [&] {
    const std::span<const ServedModel> named = routes.named_models();
    log.notice(fmt::format("serving {} at {}",
                           named.empty() ? "the cached models" : named.front().id, server.url()));
  });
}

}  // namespace tensai
