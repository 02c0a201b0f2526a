// What goes round the ring. A message is a Heading and then what its order names. A rank that fails
// exits, and so ends the job: there are no replies for errors.
#pragma once

#include "host/core/graph/precision.hpp"
#include "host/core/scheduler/batch_arrays.hpp"
#include "host/core/scheduler/states.hpp"
#include "host/core/support/wire.hpp"

namespace tensai {

enum class RankOrder : uint32_t {
  survey,  // each rank appends a RankOffer
  plan,    // an Assignment; each rank appends a RankPlan
  budget,  // each rank appends a RankBudget
  load,    // the PageTableKinds; passed on at once, so that all ranks load together
  wait,    // comes back when all before it is done
  step,    // a RankStep, then the rows of the values that cross to the next rank
  drop,
  quit,
};

struct Heading {
  // Changes with any message.
  static constexpr uint32_t kRevision = 2;

  RankOrder order;
  uint32_t model = 0;  // a process may open several
  uint32_t revision = kRevision;
};

inline WireWriter make_message(const Heading& heading, const auto&... parts) {
  WireWriter message;
  message(heading, parts...);
  return message;
}

struct RankOffer {
  std::string machine;
  size_t free_bytes = 0;

  void fields(auto& wire) { wire(machine, free_bytes); }
};

// All that a rank needs to build the graph that rank 0 has built.
struct Assignment {
  std::string path;
  Precision precision = Precision::native;
  bool requantize = false;
  size_t requested_context = 0;
  std::string entry;
  bool takes_media = false;
  bool exposes_matmuls = false;
  size_t state_bytes = 0;
  size_t chunk_rows = 0;
  size_t least_cached_bytes = 0;
  std::string fingerprint;
  std::vector<size_t> cuts;  // rank r has the nodes from cuts[r - 1] to cuts[r]

  void fields(auto& wire) {
    wire(path, precision, requantize, requested_context, entry, takes_media, exposes_matmuls,
         state_bytes, chunk_rows, least_cached_bytes, fingerprint, cuts);
  }
};

struct RankLayer {
  uint32_t layer = 0;
  std::string reason;
  size_t weight_bytes = 0;
  size_t page_bytes = 0;

  void fields(auto& wire) { wire(layer, reason, weight_bytes, page_bytes); }
};

struct RankPlan {
  std::string backends;
  bool batch_invariant = true;
  std::vector<RankLayer> layers;
  std::vector<PlacedState> states;

  void fields(auto& wire) { wire(backends, batch_invariant, layers, states); }
};

struct RankBudget {
  size_t state_bytes = 0;
  std::vector<PlacedState> states;  // with their final `most_pages`

  void fields(auto& wire) { wire(state_bytes, states); }
};

struct RankStep {
  std::vector<PageCopy> copies;  // to make first
  BatchArrays batch;
  bool comes_back = true;  // else it ends at the last rank

  void fields(auto& wire) { wire(copies, batch, comes_back); }
};

}  // namespace tensai
