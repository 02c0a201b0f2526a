#pragma once

#include "host/server/http/http_server.hpp"
#include "host/server/service/routes.hpp"

namespace tensai {

struct ServeOptions {
  HttpOptions http;  // a key lifts `loopback_only`
  RouteOptions routes;

  ModelOptions model;
  GenerationOptions generation;
  size_t queue = 256;

  std::string embed_model;   // empty: none, unless `model` is an encoder
  std::string rerank_model;  // empty: none, unless `model` is a cross-encoder
  EmbedOptions embed;
};

// Loads the models that the options name.
Served load_models(ServeOptions options, const Log& log);

// Takes the address, loads the models, and answers requests until a signal ends it.
void serve(ServeOptions options, const Log& log);

}  // namespace tensai
