#include "host/inference/cluster/ring.hpp"

#include <charconv>
#include <condition_variable>
#include <cstdlib>

#include "host/core/platform/machine.hpp"
#include "tensai/adopt.hpp"
#include "tensai/status.hpp"

namespace tensai {
namespace {

Ring* process_ring = nullptr;

const tensai_cluster_interface* find_link(Registry& registry) {
  const std::string name = Ring::kPlugin;
  try {
    const void* link =
        registry.backends({&name, 1}).front()->entry->get_interface(TENSAI_CLUSTER_ID);
    if (link == nullptr) fail("it does not offer " TENSAI_CLUSTER_ID);
    return &adopt_table(link, &tensai_cluster_interface::leave, "tensai_cluster_interface");
  } catch (const Error& error) {
    fail("running under mpirun needs the mpi plugin, but {}", error.what());
  }
}

size_t patience_in_seconds() {
  const char* variable = std::getenv("TENSAI_RANK_TIMEOUT");
  const std::string_view given = variable != nullptr ? variable : "60";
  size_t seconds = 0;
  const auto [end, error] = std::from_chars(given.begin(), given.end(), seconds);
  if (error != std::errc() || end != given.end() || seconds < 2) {
    fail("TENSAI_RANK_TIMEOUT should be a whole number of seconds from 2 up, not '{}'", given);
  }
  return seconds;
}

}  // namespace

bool Ring::is_launched() { return std::getenv("OMPI_COMM_WORLD_SIZE") != nullptr; }

Ring* Ring::joined() { return process_ring; }

bool Ring::is_bound_to_one_core() {
  return std::getenv("OMPI_MCA_orte_bound_at_launch") != nullptr && usable_cores() == 1;
}

Ring::Ring(Registry& registry) : link_(find_link(registry)) {
  const size_t patience = patience_in_seconds();
  check(link_->join(&membership_));
  if (size() == 1) return;
  process_ring = this;
  watcher_ = std::jthread([this, patience](const std::stop_token& stop) { watch(stop, patience); });
}

Ring::~Ring() {
  process_ring = nullptr;
  if (rank() != 0) return;
  guarded([&] {
    if (size() > 1) ask(make_message({RankOrder::quit}));
    leave();
  });
}

size_t Ring::free_bytes() const { return free_memory() / membership_.local_ranks; }

std::string Ring::ask(const WireWriter& message) {
  const std::lock_guard lock(turn_);
  send(message.bytes());
  return std::string(receive());
}

void Ring::tell(const WireWriter& message) {
  const std::lock_guard lock(turn_);
  send(message.bytes());
}

std::string_view Ring::receive() {
  const void* bytes = nullptr;
  uint64_t size = 0;
  check(link_->receive(previous(), &bytes, &size));
  return {static_cast<const char*>(bytes), size};
}

void Ring::send(std::string_view bytes) { check(link_->send(next(), bytes.data(), bytes.size())); }

void Ring::leave() {
  watcher_ = {};
  link_->leave();
}

// mpirun notices a rank that exits, but not one that hangs or whose machine is cut off.
void Ring::watch(const std::stop_token& stop, size_t patience) const {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any never;
  // Counting turns in place of time lets a job that was suspended as a whole go on.
  for (size_t silent = 0; silent <= patience; ++silent) {
    if (link_->pulse(next(), previous()) != 0) silent = 0;
    never.wait_for(lock, stop, std::chrono::seconds(1), [] { return false; });
    if (stop.stop_requested()) return;
  }
  fmt::print(stderr,
             "tensai-host: rank {} is lost: rank {} has not heard from it for {} seconds "
             "(TENSAI_RANK_TIMEOUT)\n",
             previous(), rank(), patience);
  std::_Exit(1);
}

}  // namespace tensai
