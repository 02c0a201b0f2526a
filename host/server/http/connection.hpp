// One client's connection. For http_server.cpp only: Asio and Beast are slow to compile.
#pragma once

#include <boost/asio/as_tuple.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <locale>
#include <set>

#include "host/server/http/api_error.hpp"
#include "host/server/http/http_server.hpp"
#include "host/server/http/outbox.hpp"

namespace tensai::network {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::awaitable;
using asio::use_awaitable;
using asio::ip::tcp;
using boost::system::error_code;
using Clock = std::chrono::steady_clock;
using Parser = http::request_parser<http::string_body>;

inline constexpr uint32_t kHeadBytes = 32 << 10;
inline constexpr size_t kReadBytes = 16 << 10;
// Each of these that a body brings earns it another timeout, so a trickle runs out of time.
inline constexpr size_t kProgressBytes = 16 << 10;
// A larger body needs a reservation, and is parsed on other threads, so that it holds up no small
// one.
inline constexpr size_t kSmallBodyBytes = 256 << 10;
inline constexpr std::chrono::milliseconds kLongestSilence{5000};  // of a stream
inline constexpr auto kNoThrow = asio::as_tuple(use_awaitable);

class Connection;

// What the connections share. All but the workers and `memory` belongs to the network's thread.
struct Site {
  HttpOptions options;
  HttpHandler* handler = nullptr;  // null while the models load
  asio::thread_pool* workers = nullptr;
  asio::thread_pool* workers_for_large_bodies = nullptr;
  std::optional<MemoryBudget> memory;  // for large bodies and unsent answers; set with `handler`
  std::set<Connection*> connections;   // the open ones
  bool draining = false;
};

inline HttpRequest head_of(const Parser::value_type& message) {
  const std::string_view target = message.target();
  HttpRequest request{message.method_string(), std::string(target.substr(0, target.find('?')))};
  for (const auto& field : message) {
    std::string name = field.name_string();
    for (char& letter : name) letter = std::tolower(letter, std::locale::classic());
    std::string& value = request.headers[name];
    value += (value.empty() ? "" : ", ") + std::string(field.value());
  }
  return request;
}

class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(tcp::socket socket, Site& site)
      : socket_(std::move(socket)),
        deadline_(socket_.get_executor()),
        wakeup_(socket_.get_executor()),
        site_(site) {
    site_.connections.insert(this);
  }
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() {
    if (outbox_) outbox_->close();
    site_.connections.erase(this);
  }

  // An exception, such as from a closed socket, ends the connection.
  static awaitable<void> serve(std::shared_ptr<Connection> self) {
    self->socket_.set_option(tcp::no_delay(true));
    self->socket_.non_blocking(true);
    do {
      co_await self->exchange();
    } while (self->keep_alive_);
    co_await self->linger();
  }

  void wake() { wakeup_.cancel(); }
  void close_if_idle_for(Clock::duration time) {
    if (idle_since_ && Clock::now() - *idle_since_ >= time) close();
  }

 private:
  awaitable<void> exchange() {
    Parser parser;
    parser.header_limit(kHeadBytes);
    parser.body_limit(site_.options.body_bytes);
    keep_alive_ = false;
    bodiless_ = false;
    headers_.clear();
    HttpRequest request;
    std::optional<HttpResponse> response = co_await receive(parser, request);
    keep_alive_ = parser.is_done() && parser.keep_alive();
    auto body_memory = std::exchange(body_memory_, nullptr);
    if (response) {
      co_await send(*response);
      co_return;
    }
    deadline_.cancel();
    request.body = std::move(parser.get().body());
    outbox_ = std::make_shared<Outbox>(*site_.memory,
                                       [weak = weak_from_this(), home = socket_.get_executor()] {
                                         asio::post(home, [weak] {
                                           if (const auto self = weak.lock()) self->wake();
                                         });
                                       });
    asio::thread_pool& workers = body_memory ? *site_.workers_for_large_bodies : *site_.workers;
    asio::post(workers, [handler = site_.handler, request = std::move(request),
                         memory = std::move(body_memory),
                         outbox = outbox_] { handler->handle(request, outbox); });
    watch_for_hangup();
    co_await relay();
    std::exchange(outbox_, nullptr)->close();
    socket_.cancel();
  }

  // Reads a request, or as much of it as it takes to answer at once.
  awaitable<std::optional<HttpResponse>> receive(Parser& parser, HttpRequest& request) {
    set_deadline();
    error_code error;
    idle_since_ = Clock::now();
    while (!parser.is_header_done() && !error) error = co_await parse_more(parser);
    idle_since_.reset();
    // The head of too large a body is screened too: a page needs its CORS headers to read the 413.
    if (error && error != http::error::body_limit) co_return refusal(error);
    request = head_of(parser.get());
    request.is_from_loopback = socket_.remote_endpoint().address().is_loopback();
    chunked_ = parser.get().version() > 10;
    bodiless_ = request.method == "HEAD";
    if (site_.connections.size() > site_.options.connections) {
      parser.get().keep_alive(false);
      co_return error_response({503}, "there are too many connections: raise -connections");
    }
    if (site_.handler == nullptr) {
      if (request.path == "/health") {
        co_return error_response({503, "loading"}, "the model is loading");
      }
      co_await wait_for_handler();
    }
    if (auto response = site_.handler->screen(request, headers_)) co_return response;
    if (!error && !reserve_body(parser.content_length().value_or(0)))
      co_return out_of_request_memory();
    if (!error && boost::beast::iequals(request.header("expect"), "100-continue")) {
      co_await write("HTTP/1.1 100 Continue\r\n\r\n");
    }
    for (size_t earned = 0; !parser.is_done() && !error;) {
      if (parser.get().body().size() >= earned) {
        earned = parser.get().body().size() + kProgressBytes;
        set_deadline();
      }
      error = co_await parse_more(parser);
      if (!reserve_body(parser.get().body().capacity())) co_return out_of_request_memory();
    }
    if (error) co_return refusal(error);
    co_return std::nullopt;
  }

  bool reserve_body(size_t bytes) {
    if (bytes <= kSmallBodyBytes) return true;
    if (!body_memory_) body_memory_ = std::make_unique<MemoryBudget::Reservation>(*site_.memory);
    return body_memory_->resize(bytes);
  }

  awaitable<void> wait_for_handler() {
    deadline_.cancel();
    while (site_.handler == nullptr) {
      wakeup_.expires_at(Clock::time_point::max());
      co_await wakeup_.async_wait(kNoThrow);
    }
  }

  awaitable<error_code> parse_more(Parser& parser) {
    error_code error = http::error::need_more;
    if (input_.size() != 0) input_.consume(parser.put(input_.data(), error));
    if (error != http::error::need_more) co_return error;
    // Only a chunk's size or a trailer can be left unparsed for this long.
    if (input_.size() > kHeadBytes) co_return http::error::header_limit;
    input_.commit(co_await socket_.async_read_some(input_.prepare(kReadBytes), use_awaitable));
    co_return error_code();
  }

  HttpResponse refusal(error_code error) const {
    if (error == http::error::body_limit) {
      return error_response({413}, fmt::format("the body has more than {} bytes: raise -max-body",
                                               site_.options.body_bytes));
    }
    if (error == http::error::header_limit) {
      return error_response({431}, fmt::format("the headers have more than {} bytes", kHeadBytes));
    }
    return error_response({400}, "the request is not HTTP/1.1: " + error.message());
  }

  // Passes on the handler's answer as it forms.
  awaitable<void> relay() {
    Responder::Heartbeat heartbeat;
    while (socket_.is_open()) {
      Outbox::Contents contents = outbox_->take();
      if (contents.overflowed) co_return close();
      if (contents.response) {
        co_await send(*contents.response);
        co_return;
      }
      std::string bytes;
      if (contents.heartbeat) {
        heartbeat = std::move(contents.heartbeat);
        keep_alive_ &= chunked_;
        headers_["Cache-Control"] = "no-cache";
        headers_["X-Accel-Buffering"] = "no";
        if (chunked_) headers_["Transfer-Encoding"] = "chunked";
        bytes = head({.content_type = std::string(contents.events_type)});
      }
      if (!contents.events.empty()) bytes += framed(contents.events);
      if (contents.ended) bytes += framed("");
      if (bytes.empty()) {
        const std::chrono::milliseconds timeout = site_.options.timeout;
        wakeup_.expires_after(std::min(timeout / 6, kLongestSilence));
        const auto [woken] = co_await wakeup_.async_wait(kNoThrow);
        if (!woken && heartbeat) heartbeat(*outbox_);
      }
      co_await write(bytes);
      if (contents.ended) co_return;
    }
  }

  std::string framed(std::string_view text) const {
    return chunked_ ? fmt::format("{:x}\r\n{}\r\n", text.size(), text) : std::string(text);
  }

  std::string head(const HttpResponse& response) {
    keep_alive_ &= !site_.draining;
    headers_.insert(response.headers.begin(), response.headers.end());
    headers_["Connection"] = keep_alive_ ? "keep-alive" : "close";
    headers_["Content-Type"] = response.content_type;
    headers_["X-Content-Type-Options"] = "nosniff";
    const std::string_view reason = http::obsolete_reason(http::int_to_status(response.status));
    std::string text = fmt::format("HTTP/1.1 {} {}\r\n", response.status, reason);
    for (const auto& [name, value] : headers_) text += fmt::format("{}: {}\r\n", name, value);
    return text + "\r\n";
  }

  awaitable<void> send(const HttpResponse& response) {
    headers_["Content-Length"] = std::to_string(response.body.size());
    // A small body shares the head's packet, and a large one is not copied.
    const std::string_view body =
        std::string_view(response.body).substr(0, bodiless_ ? 0 : SIZE_MAX);
    const std::string_view first = body.substr(0, kReadBytes);
    const std::string bytes = head(response).append(first);
    co_await write(bytes);
    co_await write(body.substr(first.size()));
  }

  awaitable<void> write(std::string_view bytes) {
    while (!bytes.empty()) {
      set_deadline();
      bytes.remove_prefix(co_await socket_.async_write_some(asio::buffer(bytes), use_awaitable));
      deadline_.cancel();
    }
    keep_alive_ &= !site_.draining;
  }

  // Closing with unread input would reset the connection, and could cost the client its response.
  awaitable<void> linger() {
    if (site_.draining) co_return;
    socket_.shutdown(tcp::socket::shutdown_send);
    set_deadline();
    idle_since_ = Clock::now();
    while (true) co_await socket_.async_read_some(input_.prepare(kReadBytes), use_awaitable);
  }

  // A pipelined request is kept for later.
  void watch_for_hangup() {
    socket_.async_wait(tcp::socket::wait_read,
                       [weak = weak_from_this(), watched = outbox_](error_code error) {
                         const auto self = weak.lock();
                         if (!error && self && self->outbox_ == watched) self->read_ahead();
                       });
  }

  void read_ahead() {
    error_code error;
    input_.commit(socket_.read_some(input_.prepare(kReadBytes), error));
    if (error && error != asio::error::would_block) {
      close();
    } else if (input_.size() < kHeadBytes) {
      watch_for_hangup();
    }
  }

  void set_deadline() {
    deadline_.expires_after(site_.options.timeout);
    deadline_.async_wait([weak = weak_from_this()](error_code cancelled) {
      const auto self = weak.lock();
      if (!cancelled && self && self->deadline_.expiry() <= Clock::now()) self->close();
    });
  }

  void close() {
    error_code ignored;
    ignored = socket_.close(ignored);
    wakeup_.cancel();
    site_.connections.erase(this);
  }

  tcp::socket socket_;
  asio::steady_timer deadline_;
  asio::steady_timer wakeup_;
  Site& site_;
  boost::beast::flat_buffer input_;
  std::optional<Clock::time_point> idle_since_ = Clock::now();  // unless a request is under way
  // Of the current exchange.
  std::unique_ptr<MemoryBudget::Reservation> body_memory_;  // null for a small body
  std::shared_ptr<Outbox> outbox_;
  Headers headers_;
  bool keep_alive_ = false;
  bool chunked_ = true;
  bool bodiless_ = false;
};

}  // namespace tensai::network
