#include "host/engine/plan.hpp"

#include "host/graph/builder.hpp"
#include "host/machine/machine.hpp"
#include "host/scheduler/executable.hpp"
#include "host/support/fail.hpp"

namespace tensai {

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

Plan make_plan(const Checkpoint& checkpoint, Registry& registry, const PlanOptions& options) {
  const Plugin& family = registry.family_for(checkpoint.architecture());
  Plan plan{family.manifest.name,
            choose_width(checkpoint, options.width, free_memory(), options.requantize)};
  plan.graph =
      build_graph(family.family(), checkpoint, {plan.width.width, options.context, options.entry});
  for (const Node& node : plan.graph.nodes) {
    if (!options.exposes_products || !is_product(node)) continue;
    for (const Operand* input : node.inputs()) {
      if (input->is_activation()) plan.graph.exposed.push_back(*input);
    }
  }

  plan.context = options.context != 0 ? options.context : plan.graph.context_length;
  const size_t limit = std::min<size_t>(plan.graph.position_limit, INT32_MAX);
  if (plan.context > limit) {
    fail("this model has {} positions, so its context cannot be {}", limit, plan.context);
  }
  DeviceOrder order(registry, options.backends);
  plan.placement = place(plan.graph, order, plan.context);
  plan.placement.cache = options.cache;
  return plan;
}

}  // namespace tensai
