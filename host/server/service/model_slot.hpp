#pragma once

#include <mutex>
#include <thread>

#include "host/server/protocols/openai_replies.hpp"
#include "host/server/service/services.hpp"

namespace tensai {

// One served model. When its files are written to, it is unloaded, and loaded again once they have
// stopped changing. Any thread may call it.
class ModelSlot {
 public:
  using Load = std::function<std::unique_ptr<Service>()>;

  // Loads it, or fails. `kind` is for /v1/models.
  ModelSlot(std::string id, std::string_view kind, Load load, Log log);

  const std::string& id() const { return id_; }
  // As it was last loaded.
  ServedModel describe() const;

  // Null while it is not loaded. The holder must let go soon, since a reload waits for that.
  std::shared_ptr<Service> find() const;
  // The same, but refuses with a 503 unless the model can answer.
  std::shared_ptr<Service> acquire() const;

 private:
  void load();
  void watch(const std::stop_token& stop);
  void unload(const std::stop_token& stop);
  void reload(const std::vector<std::filesystem::path>& files, const std::stop_token& stop);

  std::string id_;
  std::string_view kind_;
  Load load_;
  Log log_;
  mutable std::mutex mutex_;
  ServedModel description_;
  std::unique_ptr<Service> service_;     // only the watching thread changes it
  std::atomic<bool> is_leased_ = false;  // until the last copy of `lease_` is gone
  std::shared_ptr<Service> lease_;       // on `service_`; null while that may not be used
  std::jthread watcher_;
};

}  // namespace tensai
