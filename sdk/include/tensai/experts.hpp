// A mixture of experts in place of a layer's feed-forward.
#pragma once

#include "tensai/blocks.hpp"

namespace tensai {

// Where Hugging Face has a layer's experts: a module for each, or stacks with gate and up in one.
struct ExpertNames {
  std::string router = "mlp.gate";
  std::string prefix = "mlp.experts.";
  GatedNames modules;
  std::string gate_up_stack = "gate_up_proj";
  std::string down_stack = "down_proj";
};

struct Experts {
  const Decoder& decoder;
  bool renormalize;
  Model& model = decoder.model;
  size_t count = model.count(
      {"expert_count", model.has({"", "num_local_experts"}) ? "num_local_experts" : "num_experts"});
  size_t used = model.count({"expert_used_count", "num_experts_per_tok"});
  // The first GGUFs state only the dense feed-forward's size, which is that of the used experts.
  size_t hidden = model.is_gguf() && !model.has({"expert_feed_forward_length"})
                      ? model.count({"feed_forward_length"}) / used
                      : model.count({"expert_feed_forward_length", "moe_intermediate_size"});
  ExpertNames names;

  // A router keeps its floats: rounding would change which experts are chosen.
  Value choose(const Scope& layer, const Name& router, const Value& x,
               bool needs_bias = false) const {
    model.count({"feed_forward_length", "intermediate_size"}, hidden);  // for its note alone
    return route(layer.project(router, x, count, {needs_bias, {.least_bits = 16}}), used,
                 renormalize);
  }

  // [used, width]: the results of the chosen experts.
  Value apply(const Scope& layer, const Value& x, const Value& routes) const {
    const Scope scope = layer / Name{"", names.prefix};
    const Name both{"ffn_gate_up_exps.weight", names.gate_up_stack};
    const bool fused = model.has_tensor(scope.prefix + both);
    const auto stack = [&](const Name& separate, size_t first) {
      const Shape shape{count, hidden, decoder.width};
      const Part part{.first = first, .run = hidden, .period = 2 * hidden, .axis = 1};
      if (!fused) return scope.weight(separate, shape);
      if (model.is_gguf()) return scope.tensor(both, shape, {.gguf_part = part});
      return scope.tensor({separate.gguf + ".weight", both.hf}, shape, {.hf_part = part});
    };
    const GatedNames& each = names.modules;
    const Value gate = expert_linear(x, routes, stack({"ffn_gate_exps", "*." + each.gate}, 0));
    const Value up = expert_linear(x, routes, stack({"ffn_up_exps", "*." + each.up}, hidden));
    const Value down = scope.tensor(
        {"ffn_down_exps.weight", fused ? names.down_stack : "*." + each.down + ".weight"},
        {count, decoder.width, hidden});
    return expert_linear(unary(decoder.activation, gate) * up, routes, down);
  }

  Value mix(const Scope& layer, const Value& x) const {
    const Value routes = choose(layer, {"ffn_gate_inp", names.router}, x);
    return expert_sum(apply(layer, x, routes), routes);
  }

  // Adds an expert that every token passes, behind a sigmoid gate.
  Value mix_with_shared(const Scope& layer, const Value& x) const {
    const Name size{"expert_shared_feed_forward_length", "shared_expert_intermediate_size"};
    const size_t shared_hidden =
        model.count(model.is_gguf() && !model.has(size) ? Name{"feed_forward_length"} : size);
    const Value gate = layer.project({"ffn_gate_inp_shexp", "mlp.shared_expert_gate"}, x, 1,
                                     {.weight = {.least_bits = 16}});
    const Value shared = decoder.gated_projection(layer / Name{"", "mlp.shared_expert."}, x,
                                                  shared_hidden, "_shexp");
    const Value gated = shared * unary("sigmoid", gate);
    return mix(layer, x) + gated;
  }
};

// A Hugging Face config can ask for layers without experts, which a GGUF cannot hold.
inline void refuse_dense_layers(const Model& model) {
  const Name list{"", "mlp_only_layers"};
  if (model.has(list) && !model.numbers(list).empty()) model.unsupported(list, "not empty");
  const Name step{"", "decoder_sparse_step"};
  if (model.count(step, 1) != 1) model.unsupported(step, "more than 1");
}

}  // namespace tensai
