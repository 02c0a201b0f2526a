// The link between the processes of one job, its ranks. A backend plugin offers it beside its own
// interface, which lists the other ranks once they are joined. The host decides what each rank
// computes, and what the messages mean.
#ifndef TENSAI_ABI_CLUSTER_H
#define TENSAI_ABI_CLUSTER_H

#include "tensai/abi/plugin.h"

#define TENSAI_CLUSTER_ID "tensai.cluster/1"

typedef struct tensai_membership {
  uint32_t struct_size;
  uint32_t rank;
  uint32_t ranks;
  uint32_t local_ranks;  // on this machine, this one included
} tensai_membership;

// Any thread may call, but only `pulse` while another call is under way. A call that waits must
// leave its core to others. If the link fails, the plugin may end the whole job.
typedef struct tensai_cluster_interface {
  uint32_t struct_size;
  // Once, first, on every rank.
  tensai_status (*join)(tensai_membership* out);
  // Waits until the other rank has taken the message. Messages arrive in order.
  tensai_status (*send)(uint32_t to, const void* bytes, uint64_t size);
  // Waits for a message, which is valid until the next is received.
  tensai_status (*receive)(uint32_t from, const void** bytes, uint64_t* size);
  // Gives one rank a sign of life, and returns whether another has given any since the last call.
  // It never waits for either.
  uint32_t (*pulse)(uint32_t to, uint32_t from);
  // Once, last, on the thread that joined. A rank that exits without it ends the job as failed.
  void (*leave)(void);
} tensai_cluster_interface;

#endif
