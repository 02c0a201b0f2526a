// The experts that run beside each feed-forward of Gemma 4 26B-A4B.
#pragma once

#include "tensai/constants.hpp"
#include "tensai/experts.hpp"
#include "tensai/gemma.hpp"

namespace gemma4 {

using namespace tensai;

struct Mixture {
  Experts experts;
  Value is_weight;  // in the shape of routes: 0 at the experts' numbers, and 1 at their weights
  Value one = slice(flatten(is_weight), experts.used, 1);

  // The router reads the residual, through a norm of its own.
  Value choose(const Scope& layer, const Value& x) const {
    const Value scale = layer.tensor({"ffn_gate_inp.scale", "router.scale"}, {x.width()});
    const Value normed = norm(x, {.epsilon = experts.decoder.epsilon, .weight = scale});
    return experts.choose(layer, {"ffn_gate_inp", "router.proj"},
                          normed * (1 / std::sqrt(x.width())));
  }

  // Multiplies each route's weight by its expert's scale, which is looked up as a 1 by 1 matrix.
  Value rescale(const Scope& layer, const Value& routes) const {
    const Name name = layer.prefix + Name{"ffn_down_exps.scale", "router.per_expert_scale"};
    const Value stack = layer.model.weight(name, {experts.count, 1, 1}, {.least_bits = 16});
    layer.model.note_tensor(name.gguf, layer.model.read_tensor(name));  // a vector in a GGUF
    const Value scales = flatten(expert_linear(one, routes, stack));
    return routes * affine(is_weight * affine(scales, {.offset = -1}), {.offset = 1});
  }

  gemma::Beside in(const Scope& layer) const {
    return [this, layer](const Value& fed, const Value& x) {
      const auto normed = [&](const char* gguf, const char* hf, const Value& value) {
        return experts.decoder.rms_norm(layer, {gguf, hf}, value);
      };
      const Value dense = normed("post_ffw_norm_1", "post_feedforward_layernorm_1", fed);
      const Value routes = choose(layer, x);
      const Value results =
          experts.apply(layer, normed("pre_ffw_norm_2", "pre_feedforward_layernorm_2", x), routes);
      const Value mixed = expert_sum(results, rescale(layer, routes));
      return dense + normed("post_ffw_norm_2", "post_feedforward_layernorm_2", mixed);
    };
  }
};

inline std::optional<Mixture> read_mixture(const Decoder& decoder, const Value& embedded) {
  const Model& model = decoder.model;
  if (!model.without_notes().flag({"expert_count", "enable_moe_block"}, false)) return {};
  const char* size = model.has({"", "expert_intermediate_size"}) ? "expert_intermediate_size"
                                                                 : "moe_intermediate_size";
  const Experts experts{.decoder = decoder,
                        .renormalize = true,
                        .used = model.count({"expert_used_count", "top_k_experts"}),
                        .hidden = model.count({"expert_feed_forward_length", size}),
                        .names = {.prefix = "experts."}};
  return Mixture{experts, zeros_then_ones(embedded, experts.used)};
}

}  // namespace gemma4
