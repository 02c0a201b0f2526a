#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "host/core/graph/graph.hpp"
#include "host/core/scheduler/devices.hpp"
#include "host/core/scheduler/pack_cache.hpp"

namespace tensai {

// Of a graph's nodes, by index.
struct NodeRange {
  size_t begin = 0;
  size_t end = SIZE_MAX;

  bool contains(size_t index) const { return index >= begin && index < end; }
};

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
  size_t most_pages = SIZE_MAX;  // that a device with its own memory has room for
};

// What a placement takes of a device's own memory.
struct DeviceShare {
  size_t device;
  size_t weight_bytes = 0;
  size_t state_bytes = 0;
  size_t work_bytes = 0;  // for a chunk's activations
  std::shared_ptr<const size_t> reservation;

  size_t bytes() const { return weight_bytes + state_bytes + work_bytes; }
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
  std::vector<DeviceShare> shares;
  std::vector<UnusedDevice> unused;
  bool overflows = false;      // something is on the CPU for lack of a device's memory
  PackCacheOptions cache;      // where the packed weights stay between starts
  bool packs_on_disk = false;  // since RAM has no room for those on their way to a GPU

  size_t weight_bytes() const;
  // Of the weights that the host converts or packs, for whichever device.
  size_t packed_bytes() const;
  size_t page_bytes() const;
  // The labels of the devices in use, joined by '+'.
  std::string backends() const;
  bool batch_invariant() const;
};

struct PlaceOptions {
  size_t gpu_layers = SIZE_MAX;  // at most, on all devices with memory of their own
  size_t state_bytes = 0;        // to find room for; 0: that of one sequence
  size_t chunk_rows = 512;
  // In host memory, and asked before the order: the device for a family's own ops.
  std::optional<DeviceHandle> specialist;
  std::vector<NodeRange> nodes{NodeRange{}};  // to place; the rest are other ranks'
};

// A layer goes to the first device with memory of its own that claims all its nodes and has room.
// Otherwise each node goes to the first device in host memory that claims it. The nodes that use
// a state stay with it. If the layers do not all fit, their experts are the last to get room.
Placement place(const Graph& graph, DeviceOrder& order, size_t context,
                const PlaceOptions& options = {});

}  // namespace tensai
