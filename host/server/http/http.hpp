// What passes between the network and the routes.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace tensai {

using Headers = std::map<std::string, std::string, std::less<>>;

struct HttpRequest {
  std::string method;
  std::string path;  // without the query
  Headers headers;   // names in lower case; the values of a repeated one are joined by commas
  std::string body;
  bool is_from_loopback = false;

  // Empty if absent.
  std::string_view header(std::string_view name) const {
    const auto found = headers.find(name);
    return found == headers.end() ? std::string_view() : found->second;
  }
};

struct HttpResponse {
  unsigned status = 200;
  std::string body;
  std::string content_type = "application/json";
  Headers headers;
};

inline constexpr std::string_view kEventStream = "text/event-stream; charset=utf-8";

// The way back to one request's client. Any thread may call it, and no call waits. The answer is
// `send`, or else `begin_events`, any number of `write`, and `end`.
class Responder {
 public:
  virtual ~Responder() = default;

  virtual void send(HttpResponse response) = 0;

  // Called on the network's thread to write something, whenever nothing has gone out for a while.
  using Heartbeat = std::function<void(Responder&)>;
  // A stream, such as of server-sent events. The type must be a constant.
  virtual void begin_events(std::string_view content_type, Heartbeat heartbeat) = 0;
  virtual void write(std::string_view events) = 0;
  virtual void end() = 0;

  // Reserves memory for an answer that is being gathered, until it has been sent. If there is no
  // room, the client gets an error in its place, and the result is false.
  virtual bool hold(size_t bytes) = 0;

  // Whether the client has gone, or the whole answer has been given.
  virtual bool closed() const = 0;
};

class HttpHandler {
 public:
  virtual ~HttpHandler() = default;

  // Before the body is read, on the network's thread: the response, if the head settles it. What it
  // puts into `headers` is added to any response.
  virtual std::optional<HttpResponse> screen(const HttpRequest& head, Headers& headers) = 0;
  // On one of several workers. It must not throw.
  virtual void handle(const HttpRequest& request, std::shared_ptr<Responder> responder) = 0;
};

}  // namespace tensai
