// The one translation unit with Asio and Beast, which are slow to compile.
#include "host/server/http/http_server.hpp"

#include <sys/resource.h>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/signal_set.hpp>
#include <thread>

#include "host/core/platform/machine.hpp"
#include "host/core/support/fail.hpp"
#include "host/server/http/connection.hpp"

namespace tensai {
namespace {

using namespace network;

constexpr size_t kWorkers = 4;
constexpr size_t kWorkersForLargeBodies = 2;
// Connections past the limit are told so, up to a point. The rest wait in the system's backlog.
constexpr size_t kRefusedAtOnce = 64;

// The usual soft limit is 1024, far below the hard one.
void allow_descriptors(size_t connections) {
  constexpr size_t kOtherFiles = 64;
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = std::clamp<rlim_t>(connections + kOtherFiles, limit.rlim_cur, limit.rlim_max);
  setrlimit(RLIMIT_NOFILE, &limit);
}

size_t request_memory(const HttpOptions& options) {
  const size_t wanted = options.request_memory != 0 ? options.request_memory
                                                    : std::min(free_memory() / 8, size_t{1} << 30);
  return std::max(wanted, 2 * options.body_bytes);
}

}  // namespace

class HttpServer::Listener {
 public:
  explicit Listener(const HttpOptions& options) : site_{options} {
    allow_descriptors(options.connections + kRefusedAtOnce);
    try {
      const auto found =
          tcp::resolver(context_).resolve(options.host, std::to_string(options.port));
      if (options.loopback_only && !found.begin()->endpoint().address().is_loopback()) {
        fail(
            "anyone who can reach {} could use the server: set -api-key, or accept that with "
            "-no-auth",
            options.host);
      }
      acceptor_ = tcp::acceptor(context_, found.begin()->endpoint());
    } catch (const boost::system::system_error& error) {
      fail("cannot listen on port {} of {}: {}; choose another with -addr", options.port,
           options.host, error.code().message());
    }
    endpoint_ = acceptor_.local_endpoint();
    asio::co_spawn(context_, accept(), asio::detached);
    while_loading_ = std::jthread([this](const std::stop_token& token) {
      const std::stop_callback on_stop(token, [this] { context_.stop(); });
      context_.run();
    });
  }

  const tcp::endpoint& endpoint() const { return endpoint_; }

  void run(HttpHandler& handler, const std::function<void()>& on_ready) {
    while_loading_ = {};
    context_.restart();
    for (Connection* connection : site_.connections) connection->wake();
    asio::thread_pool workers(kWorkers);
    asio::thread_pool workers_for_large_bodies(kWorkersForLargeBodies);
    site_.memory.emplace(request_memory(site_.options), site_.options.ledger);
    site_.handler = &handler;
    site_.workers = &workers;
    site_.workers_for_large_bodies = &workers_for_large_bodies;
    asio::signal_set signals(context_, SIGTERM, SIGINT);
    signals.async_wait([&](error_code, int) {
      site_.draining = true;
      acceptor_.close();
      close_those_idle_for({});
      signals.async_wait([&](error_code, int) { context_.stop(); });
    });
    on_ready();
    while (!(site_.draining && site_.connections.empty()) && context_.run_one() != 0) continue;
  }

 private:
  awaitable<void> accept() {
    // When places or descriptors run out, idle connections make way. A newer one may be about to
    // ask.
    constexpr std::chrono::seconds kGrace{1};
    asio::steady_timer pause(context_);
    while (acceptor_.is_open()) {
      if (site_.connections.size() < site_.options.connections + kRefusedAtOnce) {
        auto [error, socket] = co_await acceptor_.async_accept(kNoThrow);
        if (!error && !site_.draining) {
          if (site_.connections.size() >= site_.options.connections) close_those_idle_for(kGrace);
          auto connection = std::make_shared<Connection>(std::move(socket), site_);
          asio::co_spawn(context_, Connection::serve(std::move(connection)), asio::detached);
          continue;
        }
      }
      close_those_idle_for(kGrace);
      pause.expires_after(std::chrono::milliseconds(50));
      co_await pause.async_wait(kNoThrow);
    }
  }

  void close_those_idle_for(Clock::duration time) const {
    const std::vector open(site_.connections.begin(), site_.connections.end());
    for (Connection* connection : open) connection->close_if_idle_for(time);
  }

  Site site_;  // outlives the connections that the context holds
  asio::io_context context_;
  tcp::acceptor acceptor_{context_};
  tcp::endpoint endpoint_;
  std::jthread while_loading_;  // the network's thread until `run`
};

HttpServer::HttpServer(const HttpOptions& options)
    : listener_(std::make_unique<Listener>(options)) {}

HttpServer::~HttpServer() = default;

bool HttpServer::on_loopback() const { return listener_->endpoint().address().is_loopback(); }

std::string HttpServer::url() const {
  const tcp::endpoint& endpoint = listener_->endpoint();
  const std::string address = endpoint.address().to_string();
  return fmt::format("http://{}:{}", endpoint.address().is_v6() ? "[" + address + "]" : address,
                     endpoint.port());
}

void HttpServer::run(HttpHandler& handler, const std::function<void()>& on_ready) {
  listener_->run(handler, on_ready);
}

}  // namespace tensai
