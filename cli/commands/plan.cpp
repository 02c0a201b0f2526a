#include "cli/command.hpp"
#include "cli/json.hpp"
#include "cli/model_flags.hpp"
#include "cli/output.hpp"
#include "host/inference/embed/embedder.hpp"
#include "host/inference/model/describe.hpp"
#include "host/inference/model/footprint.hpp"

namespace tensai::cli::plan_command {
namespace {

std::vector<Json> describe_devices(const Placement& placement) {
  std::vector<Json> devices;
  for (const DeviceShare& share : placement.shares) {
    const DeviceHandle& device = placement.devices[share.device];
    devices.push_back(Json::object({{"backend", device.label()},
                                    {"name", std::string(device.table->name)},
                                    {"kind", kind_of(device)},
                                    {"memory_bytes", device.table->memory_bytes},
                                    {"weight_bytes", share.weight_bytes},
                                    {"state_bytes", share.state_bytes},
                                    {"work_bytes", share.work_bytes}}));
  }
  return devices;
}

std::vector<Json> unused_describe_devices(const Placement& placement) {
  std::vector<Json> devices;
  devices.reserve(placement.unused.size());
  for (const UnusedDevice& unused : placement.unused) {
    devices.push_back(Json::object({{"name", unused.name}, {"reason", unused.reason}}));
  }
  return devices;
}

Json to_json(const Checkpoint& checkpoint, const Plan& plan) {
  const Placement& placement = plan.placement;
  std::vector<Json> layers;
  layers.reserve(placement.layers.size());
  for (const PlacedLayer& layer : placement.layers) {
    const StateBytes state = state_bytes(plan, layer.layer);
    layers.push_back(Json::object({{"layer", layer.layer},
                                   {"backends", backends_of(layer, placement)},
                                   {"reason", layer.reason},
                                   {"weight_bytes", layer.weight_bytes},
                                   {"state_bytes_per_token", state.per_token},
                                   {"bounded_state_bytes", state.bounded}}));
  }
  const StateBytes state = state_bytes(plan);
  return Json::object({{"model", checkpoint.path().string()},
                       {"architecture", std::string(checkpoint.architecture())},
                       {"family", plan.family},
                       {"width", std::string(name_of(plan.precision.chosen))},
                       {"width_reason", plan.precision.reason},
                       {"context", plan.context},
                       {"backend", placement.backends()},
                       {"batch_invariant", placement.batch_invariant()},
                       {"weight_bytes", placement.weight_bytes()},
                       {"mapped_bytes", mapped_weight_bytes(plan)},
                       {"state_bytes_per_token", state.per_token},
                       {"bounded_state_bytes", state.bounded},
                       {"devices", describe_devices(placement)},
                       {"unused_devices", unused_describe_devices(placement)},
                       {"layers", layers}});
}

// An encoder has no logits, and is planned as `embed` would run it.
OpenedModel open_any_kind(ModelOptions options, const Log& log) {
  try {
    return {options, log};
  } catch (const Error&) {
    if (kind_of(options) == ModelKind::decoder) throw;
  }
  options.plan.entry = "hidden";
  return {options, log};
}

void plan(const Arguments& arguments) {
  const OpenedModel model = open_any_kind(model_options(arguments), make_log(arguments));
  print_line(arguments.has(kJson)
                 ? to_json(model.checkpoint(), model.plan()).text()
                 : fmt::format("model: {}\n{}", describe_checkpoint(model.checkpoint()),
                               describe_plan(model.plan())));
}

const bool kAdded = add_command(
    {.name = "plan",
     .summary = "Show where each layer would run and the memory it takes, reading no weights.",
     .flags = {{kJson}, model_flags()},
     .run = plan});

}  // namespace
}  // namespace tensai::cli::plan_command
