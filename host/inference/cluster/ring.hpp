#pragma once

#include <mutex>
#include <string>
#include <thread>

#include "host/inference/cluster/messages.hpp"
#include "registry/registry.hpp"
#include "tensai/abi/cluster.h"

namespace tensai {

// The ranks that mpirun started. Every message starts at rank 0 and goes from each rank to the
// next, so all see them in one order. A rank whose predecessor falls silent ends the job.
class Ring {
 public:
  static constexpr const char* kPlugin = "mpi";

  // Whether mpirun started this process.
  static bool is_launched();
  // The process's ring, if it has one of two ranks or more.
  static Ring* joined();

  explicit Ring(Registry& registry);
  Ring(const Ring&) = delete;
  Ring& operator=(const Ring&) = delete;
  // On rank 0 it lets the others go.
  ~Ring();

  size_t rank() const { return membership_.rank; }
  size_t size() const { return membership_.ranks; }
  bool is_last() const { return rank() + 1 == size(); }
  // Of its machine's free memory, which the ranks on it share equally.
  size_t free_bytes() const;
  // By mpirun, which does so unasked.
  static bool is_bound_to_one_core();

  // For rank 0, on any thread: sends a message round, and returns what comes back.
  std::string ask(const WireWriter& message);
  // Likewise, for one that ends at the last rank. It returns once rank 1 has it.
  void tell(const WireWriter& message);

  // For the other ranks. A message is valid until the next.
  std::string_view receive();
  void send(std::string_view bytes);
  // Lets this rank exit without failing the job.
  void leave();

 private:
  uint32_t next() const { return (membership_.rank + 1) % membership_.ranks; }
  uint32_t previous() const {
    return (membership_.rank + membership_.ranks - 1) % membership_.ranks;
  }
  void watch(const std::stop_token& stop, size_t patience) const;

  const tensai_cluster_interface* link_;
  tensai_membership membership_{sizeof membership_};
  std::mutex turn_;
  std::jthread watcher_;
};

}  // namespace tensai
