#include "host/server/service/model_pool.hpp"

#include <future>
#include <ranges>

#include "host/server/http/api_error.hpp"

namespace tensai {
namespace {

using namespace std::chrono_literals;

constexpr auto kWatchTime = 250ms;
// A copy that is under way writes more often than this.
constexpr auto kQuietTime = 1s;
constexpr auto kRetryTime = 5s;

std::string stamps_of(const std::vector<std::filesystem::path>& files) {
  std::string stamps;
  for (const std::filesystem::path& file : files) {
    if (struct stat status{}; stat(file.c_str(), &status) == 0) stamps += stamp_of(status);
  }
  return stamps;
}

}  // namespace

ModelPool::ModelPool(MemoryBudget& ledger, KeepAlive keep_alive, Log log)
    : ledger_(ledger), keep_alive_(keep_alive), log_(std::move(log)) {}

ModelPool::~ModelPool() {
  {
    const Lock lock(mutex_);
    is_stopping_ = true;
  }
  changed_.notify_all();
  // Until all have ended, one model may still look through the slots for room.
  for (Slot& slot : slots_) slot.thread.join();
}

void ModelPool::claim(const ServedModel& served, Claim claim) {
  Lock lock(mutex_);
  Slot& slot = slot_for(served);
  check_health(slot);
  if (slot.service && !slot.is_leaving) {
    std::shared_ptr<Service> service = lease(slot, claim);
    lock.unlock();
    claim.on_ready(std::move(service));
    return;
  }
  if (!slot.service && !slot.is_loading) slot.served = served;
  claim.on_wait();
  slot.claims.push_back(std::move(claim));
  changed_.notify_all();
}

void ModelPool::load(const ServedModel& served) {
  const auto done = std::make_shared<std::promise<void>>();
  claim(served, {.on_ready = [done](const auto&) { done->set_value(); },
                 .on_error = [done](const auto& error) { done->set_exception(error); }});
  done->get_future().get();
}

void ModelPool::release(const std::filesystem::path& path) {
  const Lock lock(mutex_);
  for (Slot& slot : slots_) slot.is_leaving |= slot.service && slot.served.files.path == path;
  changed_.notify_all();
}

void ModelPool::check_health() const {
  const Lock lock(mutex_);
  for (const Slot& slot : slots_) {
    if (slot.served.is_named) check_health(slot);
  }
}

// Before a stream's 200 goes out, so that a client or a proxy can turn elsewhere.
void ModelPool::check_health(const Slot& slot) {
  if (!slot.changed_files.empty() || (slot.service && slot.service->model().has_changed_files())) {
    refuse({503, "loading"}, "a file of {} was changed, and the model is being loaded again",
           slot.served.id);
  }
  if (slot.service && !slot.service->model().lost_device().empty()) {
    refuse({503, "device_lost"}, "{}", slot.service->model().lost_device());
  }
}

std::vector<LoadedModel> ModelPool::loaded() const {
  const Lock lock(mutex_);
  std::vector<LoadedModel> models;
  for (const Slot& slot : slots_) {
    if (!slot.service || (slot.is_leaving && slot.leases == 0)) continue;
    const KeepAlive idle = slot.leases == 0 ? Clock::now() - slot.last_used : KeepAlive();
    models.push_back({slot.served, slot.service->state(), slot.memory->held(),
                      slot.is_leaving ? KeepAlive() : slot.keep_alive - idle});
  }
  return models;
}

PoolStats ModelPool::stats() const {
  const Lock lock(mutex_);
  PoolStats stats{.loads = loads_, .batch = departed_};
  for (const Slot& slot : slots_) {
    stats.batch.waiting += slot.claims.size();
    if (!slot.service) continue;
    ++stats.loaded;
    stats.pool_bytes += slot.service->pool_bytes();
    const BatchStats own = slot.service->stats();
    add_counters(stats.batch, own);
    add_gauges(stats.batch, own);
  }
  return stats;
}

ModelPool::Slot& ModelPool::slot_for(const ServedModel& served) {
  const auto found =
      std::ranges::find(slots_, served.key, [](auto& slot) { return slot.served.key; });
  if (found != slots_.end()) return *found;
  std::list<Slot> fresh(1);
  Slot& slot = fresh.front();
  slot.served = served;
  slot.thread = std::jthread([this, &slot] { run(slot); });
  slots_.splice(slots_.end(), fresh);
  return slot;
}

std::shared_ptr<Service> ModelPool::lease(Slot& slot, const Claim& claim) {
  if (claim.keep_alive) slot.keep_alive = *claim.keep_alive;
  ++slot.leases;
  return {slot.service.get(), [this, &slot](Service*) {
            const Lock lock(mutex_);
            slot.last_used = Clock::now();
            if (--slot.leases == 0 && (slot.is_leaving || slot.keep_alive < kWatchTime)) {
              changed_.notify_all();
            }
          }};
}

void ModelPool::run(Slot& slot) {
  Lock lock(mutex_);
  while (!is_stopping_) {
    if (!slot.changed_files.empty()) {
      reload(slot, lock);
    } else {
      changed_.wait(lock, [&] { return is_stopping_ || !slot.claims.empty(); });
      std::erase_if(slot.claims, [](const Claim& claim) { return claim.wants_stop(); });
      if (!slot.claims.empty()) answer_claims(slot, try_load(slot, lock), lock);
    }
    if (!slot.service) continue;
    keep(slot, lock);
    unload(slot, lock);
  }
}

std::exception_ptr ModelPool::try_load(Slot& slot, Lock& lock) {
  const size_t ticket = next_ticket_++;
  slot.is_loading = true;
  changed_.wait(lock, [&] { return is_stopping_ || served_ticket_ == ticket; });
  if (is_stopping_) return std::make_exception_ptr(ApiError({503}, "the server is stopping"));
  lock.unlock();
  auto memory = std::make_unique<ModelMemory>(ledger_, [this, &slot] { return make_room(slot); });
  std::unique_ptr<Service> service;
  std::exception_ptr error;
  try {
    const Stopwatch watch;
    service = slot.served.load(*memory);
    memory->set_aside(service->usual_state_bytes());
    log_.detail(fmt::format("{} was loaded in {:.0f} ms", slot.served.id, watch.seconds() * 1000));
  } catch (const std::exception&) {
    error = std::current_exception();
  }
  lock.lock();
  if (!error) ++loads_;
  slot.memory = std::move(memory);
  slot.service = std::move(service);
  slot.keep_alive = slot.served.is_named ? kForever : keep_alive_;
  slot.last_used = Clock::now();
  slot.is_loading = false;
  ++served_ticket_;
  changed_.notify_all();
  return error;
}

// All get their leases before the lock is let go, so the model can't be made to leave unused.
void ModelPool::answer_claims(Slot& slot, const std::exception_ptr& error, Lock& lock) {
  std::vector<Claim> claims = std::exchange(slot.claims, {});
  std::vector<std::shared_ptr<Service>> leases;
  leases.reserve(claims.size());
  for (const Claim& claim : claims) leases.push_back(error ? nullptr : lease(slot, claim));
  lock.unlock();
  for (auto&& [claim, service] : std::views::zip(claims, leases)) {
    if (error) {
      claim.on_error(error);
    } else {
      claim.on_ready(std::move(service));
    }
  }
  claims.clear();
  lock.lock();
}

void ModelPool::keep(Slot& slot, Lock& lock) {
  while (!is_stopping_ && !slot.is_leaving) {
    if (slot.leases == 0 && Clock::now() - slot.last_used >= slot.keep_alive) return;
    if (slot.service->model().has_changed_files()) {
      log_.notice(fmt::format("a file of {} was changed: loading it again", slot.served.id));
      if (slot.served.is_named) slot.changed_files = slot.service->model().file_paths();
      return;
    }
    changed_.wait_for(lock, kWatchTime);
  }
}

// After a change of its files, the requests under way fail at their next step.
void ModelPool::unload(Slot& slot, Lock& lock) {
  slot.is_leaving = true;
  changed_.wait(lock, [&] { return is_stopping_ || slot.leases == 0; });
  add_counters(departed_, slot.service->stats());
  std::unique_ptr<Service> service = std::move(slot.service);
  std::unique_ptr<ModelMemory> memory = std::move(slot.memory);
  log_.detail(fmt::format("{} is unloaded", slot.served.id));
  lock.unlock();
  service.reset();
  memory.reset();
  lock.lock();
  slot.is_leaving = false;
  ++slot.departures;
  changed_.notify_all();
}

void ModelPool::reload(Slot& slot, Lock& lock) {
  std::string failure;
  for (std::string before = stamps_of(slot.changed_files); pause(kQuietTime, lock);) {
    if (std::string now = stamps_of(slot.changed_files); std::exchange(before, now) != now)
      continue;
    const std::exception_ptr error = try_load(slot, lock);
    if (!error) {
      slot.changed_files.clear();
      log_.notice(fmt::format("{} is served again", slot.served.id));
      answer_claims(slot, nullptr, lock);
      return;
    }
    answer_claims(slot, error, lock);
    if (std::string now = message_of(error); std::exchange(failure, now) != now) {
      log_.notice(fmt::format("{}; trying again until it loads", failure));
    } else {
      pause(kRetryTime, lock);
    }
  }
}

// False if the pool is stopping.
bool ModelPool::pause(Clock::duration time, Lock& lock) {
  return !changed_.wait_for(lock, time, [&] { return is_stopping_; });
}

// The idle model that was used longest ago leaves. Only a model that is loading waits for a busy
// one, since two busy ones could wait for each other.
bool ModelPool::make_room(const Slot& needy) {
  Lock lock(mutex_);
  auto candidates = slots_ | std::views::filter([&](const Slot& slot) {
                      return &slot != &needy && (slot.service || slot.is_leaving) &&
                             (slot.leases == 0 || needy.is_loading);
                    });
  const auto chosen = std::ranges::min_element(candidates, {}, [](const Slot& slot) {
    return std::tuple(slot.leases != 0, !slot.is_leaving, slot.last_used);
  });
  if (is_stopping_ || chosen == candidates.end()) return false;
  Slot& slot = *chosen;
  slot.is_leaving = true;
  changed_.notify_all();
  changed_.wait(
      lock, [&, before = slot.departures] { return is_stopping_ || slot.departures != before; });
  return true;
}

}  // namespace tensai
