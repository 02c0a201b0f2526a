// A mixture of experts in place of a layer's feed-forward.
#pragma once

#include "tensai/blocks.hpp"

namespace tensai {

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

  // A router keeps its floats: rounding would change which experts are chosen.
  Value choose(const Scope& layer, const Name& router, const Value& x,
               bool needs_bias = false) const {
    model.count({"feed_forward_length", "intermediate_size"}, hidden);  // for its note alone
    return route(layer.project(router, x, count, {needs_bias, {.least_bits = 16}}), used,
                 renormalize);
  }

  // Hugging Face has a tensor for each expert, or stacks of them with gate and up in one.
  Value mix(const Scope& layer, const Value& x) const {
    const Scope scope = layer / Name{"", "mlp.experts."};
    const Name both{"ffn_gate_up_exps.weight", "gate_up_proj"};
    const bool fused = model.has_tensor(scope.prefix + both);
    const auto stack = [&](const Name& separate, size_t first) {
      const Shape shape{count, hidden, decoder.width};
      const Part part{.first = first, .run = hidden, .period = 2 * hidden, .axis = 1};
      if (!fused) return scope.weight(separate, shape);
      if (model.is_gguf()) return scope.tensor(both, shape, {.gguf_part = part});
      return scope.tensor({separate.gguf + ".weight", both.hf}, shape, {.hf_part = part});
    };
    const Value routes = choose(layer, {"ffn_gate_inp", "mlp.gate"}, x);
    const Value gate = expert_linear(x, routes, stack({"ffn_gate_exps", "*.gate_proj"}, 0));
    const Value up = expert_linear(x, routes, stack({"ffn_up_exps", "*.up_proj"}, hidden));
    const Value down =
        scope.tensor({"ffn_down_exps.weight", fused ? "down_proj" : "*.down_proj.weight"},
                     {count, decoder.width, hidden});
    return expert_sum(expert_linear(unary(decoder.activation, gate) * up, routes, down), routes);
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
