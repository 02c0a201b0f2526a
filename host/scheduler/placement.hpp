#pragma once

#include <map>
#include <string>
#include <vector>

#include "host/graph/graph.hpp"
#include "host/scheduler/devices.hpp"
#include "host/scheduler/pack_cache.hpp"

namespace tensai {

// A weight as one device holds it.
struct PlacedWeight {
  uint32_t id;
  size_t device;
  tensai_layout layout;
  size_t bytes;  // of memory; 0 if it is read from the file
};

struct PlacedState {
  size_t node;
  size_t device;
  size_t page_bytes;
};

struct PlacedLayer {
  uint32_t layer = 0;
  std::vector<size_t> devices;  // in the order of first use
  std::string reason;
  size_t weight_bytes = 0;
  size_t page_bytes = 0;  // of state
};

// Who runs what. Devices are named by their index in `devices`.
struct Placement {
  std::vector<DeviceHandle> devices;
  std::vector<size_t> node_devices;
  std::vector<PlacedLayer> layers;
  std::vector<PlacedWeight> weights;
  std::vector<PlacedState> states;
  PackCacheOptions cache;  // where the packed weights stay between starts

  size_t weight_bytes() const;
  size_t page_bytes() const;
  // The backends in use, joined by '+'.
  std::string backends() const;
  bool batch_invariant() const;
};

// A layer goes to the first device with memory of its own that claims all its nodes and has room.
// Otherwise each node goes to the first device in host memory that claims it. The nodes that use
// a state stay with it.
Placement place(const Graph& graph, DeviceOrder& order, size_t context);

}  // namespace tensai
