#pragma once

#include <chrono>
#include <cstdint>
#include <functional>

#include "host/core/platform/memory_budget.hpp"
#include "host/server/http/http.hpp"

namespace tensai {

struct HttpOptions {
  std::string host = "127.0.0.1";  // a name or an address
  uint16_t port = 8080;            // 0: any free one
  bool loopback_only = true;
  size_t body_bytes = 32 << 20;
  // For all large bodies and unsent answers together. 0: an eighth of the memory that is free once
  // the models are loaded, up to 1 GiB. It is at least twice `body_bytes`.
  size_t request_memory = 0;
  MemoryBudget* ledger = nullptr;  // of which that is a part; it must outlive the server
  size_t connections = 512;
  // What a client gets to send a request's head, or to move any more of a body either way.
  std::chrono::seconds timeout{30};
};

// HTTP/1.1 on Asio and Beast.
class HttpServer {
 public:
  // Takes the port. Until `run`, /health gets a 503 and other requests wait. It must outlive all
  // its Responders.
  explicit HttpServer(const HttpOptions& options);
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;
  ~HttpServer();

  bool on_loopback() const;
  std::string url() const;

  // Serves until SIGTERM or SIGINT, and then until the requests under way are answered or a second
  // signal comes. `on_ready` is called once the signals are caught.
  void run(HttpHandler& handler, const std::function<void()>& on_ready);

 private:
  class Listener;

  std::unique_ptr<Listener> listener_;
};

}  // namespace tensai
