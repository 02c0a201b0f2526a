#pragma once

#include "host/inference/cluster/ring.hpp"
#include "host/inference/model/model.hpp"

namespace tensai {

// Under mpirun: joins the other ranks. Rank 0 gets the ring, which must outlive its models. Any
// other rank computes what rank 0 gives it, on the devices and threads that `options` name, and
// gets null once the job is over.
std::unique_ptr<Ring> join_ranks(const ModelOptions& options, const Log& log);

}  // namespace tensai
