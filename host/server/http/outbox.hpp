#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <utility>

#include "host/core/platform/memory_budget.hpp"
#include "host/server/http/api_error.hpp"

namespace tensai {

// Holds an answer between the thread that makes it and the one that sends it.
class Outbox final : public Responder {
 public:
  struct Contents {
    std::optional<HttpResponse> response;
    Heartbeat heartbeat;  // if events have just begun
    std::string_view events_type;
    std::string events;
    bool ended = false;
    bool overflowed = false;  // the client reads its events too slowly for the memory that there is
  };

  // `wake` is called after each addition.
  Outbox(MemoryBudget& budget, std::function<void()> wake)
      : budget_(budget), reservation_(budget), wake_(std::move(wake)) {}

  void send(HttpResponse response) override {
    add([&] { contents_.response = std::move(response); });
    close();
  }
  void begin_events(std::string_view content_type, Heartbeat heartbeat) override {
    add([&] {
      contents_.heartbeat = std::move(heartbeat);
      contents_.events_type = content_type;
    });
  }
  void write(std::string_view events) override {
    add([&] {
      contents_.overflowed |= !reserve(held_ + contents_.events.size() + events.size());
      if (!contents_.overflowed) contents_.events += events;
    });
  }
  void end() override {
    add([&] { contents_.ended = true; });
    close();
  }
  bool hold(size_t bytes) override {
    std::unique_lock lock(mutex_);
    if (closed_) return false;
    held_ += bytes;
    if (reserve(held_)) return true;
    const bool could_fit = held_ <= budget_.total();
    lock.unlock();
    send(could_fit ? out_of_request_memory()
                   : error_response({400, "response_too_large"},
                                    "the response outgrew the memory for requests: ask for less at "
                                    "once, stream it, or raise -request-memory"));
    return false;
  }
  bool closed() const override { return closed_; }

  // Later additions are dropped.
  void close() { closed_ = true; }
  Contents take() {
    const std::scoped_lock lock(mutex_);
    reserve(held_);
    return std::exchange(contents_, {});
  }

 private:
  // A small answer needs no reservation, so that large requests can't lock it out.
  bool reserve(size_t bytes) {
    constexpr size_t kSmallAnswerBytes = 256 << 10;
    return reservation_.resize(bytes - std::min(bytes, kSmallAnswerBytes));
  }

  void add(const auto& change) {
    if (closed_) return;
    {
      const std::scoped_lock lock(mutex_);
      change();
    }
    wake_();
  }

  const MemoryBudget& budget_;
  MemoryBudget::Reservation reservation_;
  size_t held_ = 0;
  std::function<void()> wake_;
  std::mutex mutex_;
  Contents contents_;
  std::atomic<bool> closed_ = false;
};

}  // namespace tensai
