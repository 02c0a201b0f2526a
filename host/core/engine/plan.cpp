#include "host/core/engine/plan.hpp"

#include "host/core/engine/remote_layers.hpp"
#include "host/core/graph/builder.hpp"
#include "host/core/platform/machine.hpp"
#include "host/core/scheduler/executable.hpp"
#include "host/core/support/fail.hpp"

namespace tensai {
namespace {

void require_gpu(DeviceOrder& order) {
  if (std::ranges::any_of(order.accelerators(), &DeviceHandle::is_gpu)) return;
  std::string reasons;
  for (const UnusedDevice& unused : order.unused()) {
    reasons += text(reasons.empty() ? "" : "; ", unused.name, " ", unused.reason);
  }
  fail("there is no GPU to use: {}",
       reasons.empty() ? "no GPU backend is installed, or -backend leaves it out" : reasons);
}

Plan plan_at(PrecisionChoice precision, const Checkpoint& checkpoint, const Plugin& family,
             DeviceOrder& order, const PlanOptions& options,
             const std::shared_ptr<RemoteLayers>& remote) {
  Plan plan{family.manifest.name, std::move(precision)};
  plan.graph = build_graph(family.family(), checkpoint,
                           {.precision = plan.precision.chosen,
                            .context = options.context,
                            .entry = options.entry,
                            .program = options.program,
                            .takes_media = options.takes_media,
                            .adapters = options.adapters});
  for (const Node& node : plan.graph.nodes) {
    if (!options.exposes_matmuls || !is_matmul(node)) continue;
    for (const Operand* input : node.inputs()) {
      if (input->is_activation()) plan.graph.exposed.push_back(*input);
    }
  }

  plan.context = options.context != 0 ? options.context : plan.graph.context_length;
  if (options.shortens_context)
    plan.context = std::min<size_t>(plan.context, plan.graph.context_length);
  const size_t limit = std::min<size_t>(plan.graph.position_limit, INT32_MAX);
  if (plan.context > limit) {
    fail("this model has {} positions, so its context cannot be {}", limit, plan.context);
  }
  PlaceOptions placing = options.place;
  placing.specialist = own_ops_device(family);
  if (remote) {
    remote->assign(plan, options);
    placing.nodes = {remote->front(), remote->back()};
  }
  plan.placement = place(plan.graph, order, plan.context, placing);
  plan.placement.cache = options.cache;
  if (remote) remote->complete(plan.placement, plan.graph, plan.context);
  plan.remote = remote;
  return plan;
}

}  // namespace

const tensai_host& host_services() {
  static constexpr tensai_host kHost{sizeof kHost, TENSAI_ABI_MAJOR, TENSAI_ABI_MINOR,
                                     [](const char* name) -> const void* {
                                       const std::string_view id = name;
                                       if (id == TENSAI_BUILDER_ID) return &builder_service();
                                       if (id == TENSAI_COMPILER_ID) return &compiler_service();
                                       return nullptr;
                                     }};
  return kHost;
}

const Plugin& pipeline_family(const Checkpoint& checkpoint, Registry& registry) {
  for (const char* key : {"clip.vision.projector_type", "clip.projector_type"}) {
    if (const auto type = checkpoint.config().string(key)) return registry.family_for(*type);
  }
  return registry.family_for(checkpoint.architecture());
}

Plan make_plan(const Checkpoint& checkpoint, Registry& registry, const PlanOptions& options) {
  const Plugin& family = options.program.empty() ? registry.family_for(checkpoint.architecture())
                                                 : pipeline_family(checkpoint, registry);
  const auto find_fault = [&](const DeviceHandle& gpu) {
    return options.self_test(gpu, registry, options.cache);
  };
  DeviceOrder order(registry, options.backends, {options.gpus, find_fault});
  if (options.gpus == GpuUse::hardware) require_gpu(order);
  const auto remote = options.open_remote ? options.open_remote() : nullptr;
  size_t free = remote ? remote->total_free_bytes() : options.free_bytes;
  if (free == 0) free = free_memory();
  return plan_at(choose_precision(checkpoint, options.precision, free, options.requantize),
                 checkpoint, family, order, options, remote);
}

}  // namespace tensai
