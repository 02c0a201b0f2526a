#pragma once

#include "host/server/http/http_server.hpp"
#include "host/server/service/routes.hpp"

namespace tensai {

struct ServeOptions {
  HttpOptions http;  // a key lifts `loopback_only`
  AccessOptions access;
  SiteOptions site;         // which is given its runtime here
  size_t memory_bytes = 0;  // for all models and requests; 0: what is free
};

// Takes the address, loads the models, and answers requests until a signal ends it.
void serve(ServeOptions options, const Log& log);

}  // namespace tensai
