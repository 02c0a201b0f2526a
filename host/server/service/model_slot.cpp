#include "host/server/service/model_slot.hpp"

#include <condition_variable>

#include "host/server/http/api_error.hpp"

namespace tensai {
namespace {

using namespace std::chrono_literals;

// A copy that is under way writes more often than this.
constexpr auto kQuietTime = 1s;
constexpr auto kRetryTime = 5s;

// False if it was cut short by a stop.
bool pause(std::chrono::milliseconds time, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, time, [] { return false; });
  return !stop.stop_requested();
}

std::string stamps_of(const std::vector<std::filesystem::path>& files) {
  std::string stamps;
  for (const std::filesystem::path& file : files) {
    if (struct stat status{}; stat(file.c_str(), &status) == 0) stamps += stamp_of(status);
  }
  return stamps;
}

std::string_view main_weight_type(const Graph& graph) {
  std::map<std::string_view, size_t> values;
  for (const Node& node : graph.nodes) {
    if (!is_matmul(node)) continue;
    const Weight& weight = graph.weights.at(node.input("weight").id);
    values[weight.encoding->name] += element_count(weight.shape);
  }
  const auto most = std::ranges::max_element(values, {}, [](auto& entry) { return entry.second; });
  return most == values.end() ? "" : most->first;
}

}  // namespace

ModelSlot::ModelSlot(std::string id, std::string_view kind, Load load, Log log)
    : id_(std::move(id)), kind_(kind), load_(std::move(load)), log_(std::move(log)) {
  this->load();
  watcher_ = std::jthread([this](const std::stop_token& stop) { watch(stop); });
}

ServedModel ModelSlot::describe() const {
  const std::scoped_lock lock(mutex_);
  return description_;
}

std::shared_ptr<Service> ModelSlot::find() const {
  const std::scoped_lock lock(mutex_);
  return lease_;
}

std::shared_ptr<Service> ModelSlot::acquire() const {
  std::shared_ptr<Service> service = find();
  if (!service || service->model().has_changed_files()) {
    refuse({503, "loading"}, "a file of {} was changed, and the model is being loaded again", id_);
  }
  // Before a stream's 200 goes out, so that a client or a proxy can turn elsewhere.
  if (const std::string_view loss = service->model().lost_device(); !loss.empty()) {
    refuse({503, "device_lost"}, "{}", loss);
  }
  return service;
}

void ModelSlot::load() {
  service_ = load_();
  const Plan& plan = service_->model().plan();
  const std::scoped_lock lock(mutex_);
  description_ = {id_, service_->context(), kind_, name_of(plan.precision.chosen),
                  main_weight_type(plan.graph)};
  is_leased_ = true;
  lease_ = {service_.get(), [this](Service*) { is_leased_ = false; }};
}

void ModelSlot::watch(const std::stop_token& stop) {
  while (pause(250ms, stop)) {
    if (!service_->model().has_changed_files()) continue;
    log_.notice(fmt::format("a file of {} was changed: loading it again", id_));
    const std::vector<std::filesystem::path> files = service_->model().file_paths();
    unload(stop);
    reload(files, stop);
  }
}

// The requests under way fail at their next step, and so are soon answered.
void ModelSlot::unload(const std::stop_token& stop) {
  {
    const std::scoped_lock lock(mutex_);
    lease_.reset();
  }
  while (is_leased_ || !service_->idle()) {
    if (!pause(10ms, stop)) return;
  }
  service_.reset();
}

void ModelSlot::reload(const std::vector<std::filesystem::path>& files,
                       const std::stop_token& stop) {
  std::string failure;
  for (std::string before = stamps_of(files); pause(kQuietTime, stop);) {
    if (std::string now = stamps_of(files); std::exchange(before, now) != now) continue;
    try {
      load();
      log_.notice(fmt::format("{} is served again", id_));
      return;
    } catch (const std::exception& error) {
      if (std::exchange(failure, error.what()) != error.what()) {
        log_.notice(fmt::format("{}; trying again until it loads", failure));
      } else {
        pause(kRetryTime, stop);
      }
    }
  }
}

}  // namespace tensai
