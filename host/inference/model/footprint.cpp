#include "host/inference/model/footprint.hpp"

#include <map>

#include "host/core/scheduler/states.hpp"

namespace tensai {

size_t mapped_weight_bytes(const Plan& plan) {
  // A tied table may be two weights.
  std::map<const Tensor*, size_t> sources;
  for (const PlacedWeight& placed : plan.placement.weights) {
    const Weight& weight = plan.graph.weights.at(placed.id);
    if (placed.bytes == 0 && !plan.placement.devices[placed.device].has_own_memory())
      sources[weight.source] = weight.bytes();
  }
  size_t bytes = 0;
  for (const auto& [source, size] : sources) bytes += size;
  return bytes;
}

StateBytes state_bytes(const Plan& plan, std::optional<uint32_t> layer) {
  StateBytes bytes;
  for (const PlacedState& state : plan.placement.states) {
    const Node& node = plan.graph.nodes[state.node];
    if (layer && node.layer != *layer) continue;
    if (const size_t window = node.number("window", size_t{0}); window != 0) {
      bytes.bounded += (divide_up(window, TENSAI_PAGE_TOKENS) + 1) * state.page_bytes;
    } else if (traits_of(node).recurrent) {
      bytes.bounded += state.page_bytes;
    } else {
      bytes.per_token += state.page_bytes / TENSAI_PAGE_TOKENS;
    }
  }
  return bytes;
}

size_t tokens_that_fit(const Plan& plan, size_t pool_bytes) {
  const StateBytes state = state_bytes(plan);
  if (state.per_token == 0) return plan.context;
  const size_t tokens = (pool_bytes - std::min(pool_bytes, state.bounded)) / state.per_token;
  size_t pages = tokens / TENSAI_PAGE_TOKENS;
  for (const PageTableKind& table : page_tables(plan.graph, plan.placement)) {
    if (!table.forgets()) pages = std::min(pages, table.capacity);
  }
  return std::min(plan.context, pages * TENSAI_PAGE_TOKENS);
}

}  // namespace tensai
