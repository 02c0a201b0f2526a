#pragma once

#include <atomic>
#include <list>
#include <mutex>
#include <thread>

#include "host/models/hub/hub.hpp"

namespace tensai {

// Pulls models for clients, each on a thread of its own. Any thread may call it.
class Downloads {
 public:
  // Gets null if the model is now cached. It must not throw.
  using Done = std::function<void(const std::exception_ptr&)>;

  explicit Downloads(HubOptions hub) : hub_(std::move(hub)) {}

  // Refuses if too many are under way, and otherwise calls `on_accept` first. `progress` may throw
  // to cancel.
  void start(std::string name, const std::function<void()>& on_accept,
             std::function<void(const DownloadProgress&)> progress, Done done);

 private:
  struct Download {
    std::atomic<bool> has_ended = false;
    std::jthread thread;
  };

  HubOptions hub_;
  std::mutex mutex_;
  std::list<Download> downloads_;
};

}  // namespace tensai
