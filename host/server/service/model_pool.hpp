#pragma once

#include <condition_variable>
#include <list>
#include <mutex>
#include <thread>

#include "host/server/protocols/keep_alive.hpp"
#include "host/server/service/metrics.hpp"
#include "host/server/service/model_memory.hpp"
#include "host/server/service/served_model.hpp"

namespace tensai {

// A request's wish for a model. It ends with one of the last two calls, unless it wants to stop.
struct Claim {
  std::optional<KeepAlive> keep_alive;  // from now on
  std::function<bool()> wants_stop = [] { return false; };
  std::function<void()> on_wait = [] {};
  // The model stays loaded until the last copy of the pointer is gone. Neither may throw.
  std::function<void(std::shared_ptr<Service>)> on_ready;
  std::function<void(std::exception_ptr)> on_error;
};

struct LoadedModel {
  ServedModel served;  // under which it was loaded
  ModelState state;
  size_t bytes;
  KeepAlive time_left;
};

// The models that are loaded. Each comes when a request claims it, and leaves when its keep-alive
// has passed, another needs its memory, or its files are written to. Any thread may call it.
class ModelPool {
 public:
  // A model that the command line names has no `keep_alive` unless a request gives it one.
  ModelPool(MemoryBudget& ledger, KeepAlive keep_alive, Log log);
  ModelPool(const ModelPool&) = delete;
  ModelPool& operator=(const ModelPool&) = delete;
  ~ModelPool();

  // If the model is loaded, the claim is answered at once. Otherwise that happens on the model's
  // own thread, so a load holds up no other model's requests.
  void claim(const ServedModel& served, Claim claim);
  // Waits for that, and fails if the model does not load.
  void load(const ServedModel& served);
  // Has whatever was loaded from this path leave once its requests are answered.
  void release(const std::filesystem::path& path);

  // Refuses with a 503 if a model that the command line names cannot answer.
  void check_health() const;
  std::vector<LoadedModel> loaded() const;
  PoolStats stats() const;

 private:
  using Clock = std::chrono::steady_clock;
  using Lock = std::unique_lock<std::mutex>;

  struct Slot {
    ServedModel served;
    std::unique_ptr<ModelMemory> memory;
    std::unique_ptr<Service> service;
    std::vector<Claim> claims;  // that wait for it to load
    size_t leases = 0;
    KeepAlive keep_alive{};
    Clock::time_point last_used;
    bool is_loading = false;
    bool is_leaving = false;  // it gives no more leases, and goes with the last one
    size_t departures = 0;
    std::vector<std::filesystem::path> changed_files;  // until it has been loaded from them again
    std::jthread thread;
  };

  static void check_health(const Slot& slot);
  Slot& slot_for(const ServedModel& served);
  std::shared_ptr<Service> lease(Slot& slot, const Claim& claim);

  // On the slot's thread. Each lets go of the lock while it waits or works.
  void run(Slot& slot);
  std::exception_ptr try_load(Slot& slot, Lock& lock);
  void answer_claims(Slot& slot, const std::exception_ptr& error, Lock& lock);
  void keep(Slot& slot, Lock& lock);
  void unload(Slot& slot, Lock& lock);
  void reload(Slot& slot, Lock& lock);
  bool pause(Clock::duration time, Lock& lock);

  bool make_room(const Slot& needy);

  MemoryBudget& ledger_;
  KeepAlive keep_alive_;
  Log log_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  bool is_stopping_ = false;
  // Models load one at a time, in the order of their tickets, so that two never wait for each
  // other's memory.
  size_t next_ticket_ = 0;
  size_t served_ticket_ = 0;
  size_t loads_ = 0;
  BatchStats departed_;
  std::list<Slot> slots_;
};

}  // namespace tensai
