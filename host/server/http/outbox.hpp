#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <utility>

#include "host/server/http/http.hpp"

namespace tensai {

// Holds an answer between the thread that makes it and the one that sends it.
class Outbox final : public Responder {
 public:
  struct Contents {
    std::optional<HttpResponse> response;
    Heartbeat heartbeat;  // if events have just begun
    std::string events;
    bool ended = false;
  };

  // `wake` is called after each addition.
  explicit Outbox(std::function<void()> wake) : wake_(std::move(wake)) {}

  void send(HttpResponse response) override {
    add([&] { contents_.response = std::move(response); });
    close();
  }
  void begin_events(Heartbeat heartbeat) override {
    add([&] { contents_.heartbeat = std::move(heartbeat); });
  }
  void write(std::string_view events) override {
    add([&] { contents_.events += events; });
  }
  void end() override {
    add([&] { contents_.ended = true; });
    close();
  }
  bool closed() const override { return closed_; }

  // Later additions are dropped.
  void close() { closed_ = true; }
  Contents take() {
    const std::scoped_lock lock(mutex_);
    return std::exchange(contents_, {});
  }

 private:
  void add(const auto& change) {
    if (closed_) return;
    {
      const std::scoped_lock lock(mutex_);
      change();
    }
    wake_();
  }

  std::function<void()> wake_;
  std::mutex mutex_;
  Contents contents_;
  std::atomic<bool> closed_ = false;
};

}  // namespace tensai
