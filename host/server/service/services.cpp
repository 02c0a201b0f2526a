#include "host/server/service/services.hpp"

#include "host/inference/model/footprint.hpp"

namespace tensai {
namespace {

constexpr size_t kUsualTokens = 8192;

std::string_view main_weight_type(const Graph& graph) {
  std::map<std::string_view, size_t> values;
  for (const Node& node : graph.nodes) {
    if (!is_matmul(node)) continue;
    const Weight& weight = graph.weights.at(node.input("weight").id);
    values[weight.encoding->name] += element_count(weight.shape);
  }
  const auto most = std::ranges::max_element(values, {}, [](auto& entry) { return entry.second; });
  return most == values.end() ? "" : most->first;
}

}  // namespace

ModelState Service::state() const {
  const Plan& plan = model().plan();
  ModelState state{context(), name_of(plan.precision.chosen), main_weight_type(plan.graph)};
  for (const DeviceShare& share : plan.placement.shares) {
    if (plan.placement.devices[share.device].is_gpu()) state.gpu_bytes += share.weight_bytes;
  }
  return state;
}

size_t Service::usual_state_bytes() const {
  const StateBytes bytes = state_bytes(model().plan());
  const size_t tokens = round_up(std::min(context(), kUsualTokens), TENSAI_PAGE_TOKENS);
  // A step keeps the bounded state from before it until it has succeeded.
  return std::min(pool_bytes(), bytes.per_token * tokens + 2 * bytes.bounded);
}

GenerationService::GenerationService(const ModelOptions& model, GenerationOptions options,
                                     size_t queue, const Log& log)
    : model_(model, log), defaults_(std::move(options.defaults)) {
  if (options.sampling) defaults_.reply.sampling = options.sampling(model_);
  options.batch.vision = model_.vision();
  defaults_.takes_pictures = model_.vision() != nullptr;
  if (defaults_.takes_pictures) model_.vision()->load_programs();
  options.batch.speculation = model_.speculation();
  options.batch.store = model_.prefix_store();
  completer_.emplace(model_, options.chat_template, options.batch, queue);
  defaults_.has_template = completer_->has_template();
}

}  // namespace tensai
