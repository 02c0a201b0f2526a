// The link between ranks, on MPI. MPI's default for any error, to end the job, is left as it is.
#include <mpi.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <climits>
#include <deque>
#include <mutex>
#include <thread>
#include <vector>

#include "tensai/abi/backend.h"
#include "tensai/abi/cluster.h"
#include "tensai/status.hpp"

namespace {

using namespace tensai;
using namespace std::chrono_literals;

constexpr int kMessageTag = 0;
constexpr int kPulseTag = 1;

std::mutex mpi_mutex;  // lets `pulse` in between the polls of a wait
std::vector<char> received;

// The other ranks. They claim no node, since the host gives each a run of layers.
std::deque<std::string> peer_names;
std::deque<tensai_device> peer_tables;
std::vector<const tensai_device*> peers;

// MPI's own waits spin. Sleeping for a fixed part of the time waited so far bounds both the delay
// and the work, whether a peer takes a millisecond or a day.
void wait_until(const auto& is_done) {
  constexpr auto kEager = 50us;
  constexpr std::chrono::nanoseconds kLongestSleep = 5ms;
  constexpr int kWaitPerSleep = 64;
  const auto poll = [&] {
    const std::lock_guard lock(mpi_mutex);
    return is_done();
  };
  for (const auto start = std::chrono::steady_clock::now(); !poll();) {
    const auto waited = std::chrono::steady_clock::now() - start;
    if (waited > kEager)
      std::this_thread::sleep_for(std::min(waited / kWaitPerSleep, kLongestSleep));
  }
}

void complete(const auto& start) {
  MPI_Request request = MPI_REQUEST_NULL;
  {
    const std::lock_guard lock(mpi_mutex);
    start(&request);
  }
  wait_until([&] {
    int done = 0;
    MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    return done != 0;
  });
}

bool has_arrived(uint32_t from, int tag, MPI_Status* status) {
  int found = 0;
  // A probe that finds nothing then reads the network, so the second sees what has just come.
  for (int probes = 0; probes < 2 && found == 0; ++probes) {
    MPI_Iprobe(static_cast<int>(from), tag, MPI_COMM_WORLD, &found, status);
  }
  return found != 0;
}

uint32_t ask(int (*question)(MPI_Comm, int*), MPI_Comm group) {
  int answer = 0;
  question(group, &answer);
  return answer;
}

void list_peers(const tensai_membership& self) {
  using Name = std::array<char, MPI_MAX_PROCESSOR_NAME>;
  Name own{};
  int length = 0;
  MPI_Get_processor_name(own.data(), &length);
  std::vector<Name> machines(self.ranks);
  MPI_Allgather(&own, sizeof own, MPI_CHAR, machines.data(), sizeof own, MPI_CHAR, MPI_COMM_WORLD);
  for (uint32_t rank = 0; rank < self.ranks; ++rank) {
    if (rank == self.rank) continue;
    peer_names.push_back(text("rank ", rank, " on ", machines[rank].data()));
    peer_tables.push_back({.struct_size = sizeof(tensai_device),
                           .name = peer_names.back().c_str(),
                           .claims = [](void*, const tensai_node*) { return 0U; }});
    peers.push_back(&peer_tables.back());
  }
}

tensai_status devices(const tensai_device* const** list, uint32_t* count) {
  *list = peers.data();
  *count = static_cast<uint32_t>(peers.size());
  return {peers.empty() ? TENSAI_FAILED : 0, "its devices are the other ranks of `mpirun -n N`"};
}

tensai_status join(tensai_membership* out) {
  return guarded([&] {
    int level = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &level);
    if (level < MPI_THREAD_SERIALIZED) throw Error("this MPI library cannot be used from threads");
    MPI_Comm machine = MPI_COMM_NULL;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
    out->rank = ask(MPI_Comm_rank, MPI_COMM_WORLD);
    out->ranks = ask(MPI_Comm_size, MPI_COMM_WORLD);
    out->local_ranks = ask(MPI_Comm_size, machine);
    MPI_Comm_free(&machine);
    list_peers(*out);
  });
}

tensai_status send(uint32_t to, const void* bytes, uint64_t size) {
  return guarded([&] {
    if (size > INT_MAX) throw Error("more than 2 GiB would pass between two ranks: lower -chunk");
    complete([&](MPI_Request* request) {
      MPI_Issend(bytes, static_cast<int>(size), MPI_BYTE, static_cast<int>(to), kMessageTag,
                 MPI_COMM_WORLD, request);
    });
  });
}

tensai_status receive(uint32_t from, const void** bytes, uint64_t* size) {
  return guarded([&] {
    int count = 0;
    wait_until([&] {
      MPI_Status status;
      if (!has_arrived(from, kMessageTag, &status)) return false;
      MPI_Get_count(&status, MPI_BYTE, &count);
      return true;
    });
    received.resize(std::max<size_t>(received.size(), count));
    complete([&](MPI_Request* request) {
      MPI_Irecv(received.data(), count, MPI_BYTE, static_cast<int>(from), kMessageTag,
                MPI_COMM_WORLD, request);
    });
    *bytes = received.data();
    *size = count;
  });
}

uint32_t pulse(uint32_t to, uint32_t from) {
  const std::lock_guard lock(mpi_mutex);
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Isend(nullptr, 0, MPI_BYTE, static_cast<int>(to), kPulseTag, MPI_COMM_WORLD, &request);
  MPI_Request_free(&request);
  uint32_t heard = 0;
  for (; has_arrived(from, kPulseTag, MPI_STATUS_IGNORE); heard = 1) {
    MPI_Recv(nullptr, 0, MPI_BYTE, static_cast<int>(from), kPulseTag, MPI_COMM_WORLD,
             MPI_STATUS_IGNORE);
  }
  return heard;
}

constexpr tensai_cluster_interface kCluster{sizeof kCluster, join,  send,
                                            receive,         pulse, [] { MPI_Finalize(); }};

constexpr tensai_backend_interface kBackend{sizeof kBackend, devices};

const void* find_interface(const char* name) {
  const std::string_view id = name;
  if (id == TENSAI_CLUSTER_ID) return &kCluster;
  return id == TENSAI_BACKEND_ID ? &kBackend : nullptr;
}

}  // namespace

extern "C" const tensai_plugin tensai_plugin_entry = {
    sizeof(tensai_plugin), TENSAI_ABI_MAJOR, TENSAI_ABI_MINOR,
    [](const tensai_host* /*host*/) { return tensai_status{}; }, find_interface};
