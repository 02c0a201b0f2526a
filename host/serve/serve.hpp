#pragma once

#include "host/serve/http_server.hpp"
#include "host/serve/routes.hpp"

namespace tensai {

struct ServeOptions {
  HttpOptions http;  // a key lifts `loopback_only`
  RouteOptions routes;

  ModelOptions model;
  std::optional<TemplateSource> chat_template;
  // The sampling for a request that names none. It may come from the model.
  std::function<SamplingOptions(const OpenedModel&)> sampling;
  BatchOptions batch;
  size_t queue = 256;

  std::string embed_model;   // empty: none, unless `model` is an encoder
  std::string rerank_model;  // empty: none, unless `model` is a cross-encoder
  EmbedOptions embed;
};

// Takes the address, loads the models, and answers requests until a signal ends it.
void serve(ServeOptions options, const Log& log);

}  // namespace tensai
