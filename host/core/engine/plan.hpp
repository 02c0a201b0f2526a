#pragma once

#include <functional>
#include <string>
#include <vector>

#include "host/core/graph/precision.hpp"
#include "host/core/scheduler/placement.hpp"

namespace tensai {

class Adapter;
class RemoteLayers;

// The services that plugins can ask this host for. A Registry needs it.
const tensai_host& host_services();

struct PlanOptions {
  Precision precision = Precision::automatic;
  size_t context = 0;                 // 0: the model's own
  bool shortens_context = false;      // to the model's own, if that is less
  size_t free_bytes = 0;              // by which the precision is chosen; 0: the machine's
  std::vector<std::string> backends;  // empty: the registry's order
  std::string entry = "logits";       // or "hidden", or a cross-encoder's "scores"
  std::string program;                // of the family's pipeline, in place of the text model
  bool takes_media = false;           // the text model is given pictures' rows
  bool exposes_matmuls = false;       // lets `Engine::exposed` read the inputs of each matmul
  bool requantize = false;            // apply the precision to a quantized file too
  PackCacheOptions cache;
  GpuUse gpus = GpuUse::none;  // `hardware` fails if there is none
  // What is wrong with a GPU whose backend was not named, or nothing. Needed unless `gpus` is none.
  std::string (*self_test)(const DeviceHandle&, Registry&, const PackCacheOptions&) = nullptr;
  PlaceOptions place;
  // On rank 0 of several: reaches the others, to spread the layers over them.
  std::function<std::shared_ptr<RemoteLayers>()> open_remote;
  std::vector<std::shared_ptr<const Adapter>> adapters;
};

// How a model would run. Making one reads no weights.
struct Plan {
  std::string family;
  PrecisionChoice precision;
  size_t context = 0;
  Graph graph;
  Placement placement;
  std::shared_ptr<RemoteLayers> remote;  // null on one rank
};

// The family with a checkpoint's pipeline and programs. An `mmproj` file names it by its projector.
const Plugin& pipeline_family(const Checkpoint& checkpoint, Registry& registry);

// The checkpoint must outlive the plan, and any engine made from it.
Plan make_plan(const Checkpoint& checkpoint, Registry& registry, const PlanOptions& options);

}  // namespace tensai
