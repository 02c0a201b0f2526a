#include "host/inference/model/describe.hpp"

#include <fmt/format.h>

#include <map>

#include "host/inference/model/footprint.hpp"

namespace tensai {
namespace {

std::string describe_layer(const PlacedLayer& layer, const Placement& placement) {
  return fmt::format("{} ({})", fmt::join(backends_of(layer, placement), "+"), layer.reason);
}

std::string describe_layers(std::span<const PlacedLayer> run, const Placement& placement) {
  size_t weight_bytes = 0;
  for (const PlacedLayer& layer : run) weight_bytes += layer.weight_bytes;
  const std::string numbers =
      run.size() == 1 ? fmt::format("layer {}", run.front().layer)
                      : fmt::format("layers {}-{}", run.front().layer, run.back().layer);
  return fmt::format("{}: {}, {}", numbers, describe_layer(run.front(), placement),
                     describe_bytes(weight_bytes));
}

std::string describe_share(const DeviceShare& share, const Placement& placement) {
  const DeviceHandle& device = placement.devices[share.device];
  const std::string work =
      share.work_bytes == 0 ? "" : " and " + describe_bytes(share.work_bytes) + " to work in";
  return fmt::format("{}: {} ({}), with {} of weights, {} of state{}, of {}", device.label(),
                     device.table->name, kind_of(device), describe_bytes(share.weight_bytes),
                     describe_bytes(share.state_bytes), work,
                     describe_bytes(device.table->memory_bytes));
}

}  // namespace

std::string kind_of(const DeviceHandle& device) {
  const uint64_t kind = device.table->kind;
  if (kind == TENSAI_DEVICE_PLAIN) return device.is_remote ? "remote" : "plain";
  if (kind == TENSAI_DEVICE_DISCRETE_GPU) return "discrete";
  return kind == TENSAI_DEVICE_SHARED_GPU ? "shared" : "software";
}

std::string describe_bytes(size_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  constexpr std::string_view kPrefixes = "KMGT";
  size_t prefix = 0;
  auto amount = static_cast<double>(bytes) / 1024;
  for (; amount >= 1024 && prefix + 1 < kPrefixes.size(); ++prefix) amount /= 1024;
  return fmt::format("{:.1f} {}iB", amount, kPrefixes[prefix]);
}

std::string describe_checkpoint(const Checkpoint& checkpoint) {
  size_t parameters = 0;
  std::map<std::string_view, size_t> tensors_by_type;
  for (const auto& [name, tensor] : checkpoint.tensors()) {
    parameters += element_count(tensor.shape);
    ++tensors_by_type[tensor.encoding->name];
  }
  std::string line = fmt::format("{}: {}", checkpoint.path().string(), checkpoint.architecture());
  if (const auto* name = std::get_if<std::string_view>(checkpoint.find_setting("general.name"))) {
    line += fmt::format(" \"{}\"", *name);
  }
  line += checkpoint.container() == Container::gguf ? " in GGUF" : " in safetensors";
  if (parameters != 0) {
    line += fmt::format(", {:.1f}M parameters; tensors:", static_cast<double>(parameters) / 1e6);
  }
  for (const auto& [type, count] : tensors_by_type) line += fmt::format(" {} {},", count, type);
  if (line.ends_with(',')) line.pop_back();
  return line;
}

std::string describe_plan(const Plan& plan) {
  const Placement& placement = plan.placement;
  const StateBytes state = state_bytes(plan);
  std::string lines = fmt::format(
      "family: {}\nweights: {}; {} in memory, {} left in the file\n"
      "context: {} tokens, with {} of state for each one in use",
      plan.family, plan.precision.reason, describe_bytes(placement.weight_bytes()),
      describe_bytes(mapped_weight_bytes(plan)), plan.context, describe_bytes(state.per_token));
  if (state.bounded != 0) {
    lines += fmt::format(" and {} of windowed or recurrent state", describe_bytes(state.bounded));
  }
  for (const DeviceShare& share : placement.shares)
    lines += "\n" + describe_share(share, placement);
  for (const UnusedDevice& unused : placement.unused) {
    lines += fmt::format("\nunused: {} {}", unused.name, unused.reason);
  }
  for (auto first = placement.layers.begin(); first != placement.layers.end();) {
    const auto last = std::find_if(first, placement.layers.end(), [&](const PlacedLayer& layer) {
      return layer.devices != first->devices || layer.reason != first->reason;
    });
    lines += "\n" + describe_layers({first, last}, placement);
    first = last;
  }
  return lines;
}

void tell_of_unused_gpus(const Placement& placement, GpuUse wanted, const Log& log) {
  for (const UnusedDevice& unused : placement.unused) {
    if (unused.is_faulty)
      log.notice(fmt::format("not using {}: it {}", unused.name, unused.reason));
  }
  if (wanted == GpuUse::hardware && !placement.layers.empty() &&
      std::ranges::none_of(placement.devices, &DeviceHandle::is_gpu)) {
    log.notice("no layer runs on the GPU: " + placement.layers.front().reason);
  }
}

std::vector<std::string> backends_of(const PlacedLayer& layer, const Placement& placement) {
  std::vector<std::string> names;
  names.reserve(layer.devices.size());
  for (const size_t device : layer.devices) names.push_back(placement.devices[device].label());
  return names;
}

}  // namespace tensai
