// What the generations of Gemma have in common.
#pragma once

#include <functional>

#include "tensai/blocks.hpp"

namespace tensai::gemma {

inline const DecoderDefaults kDefaults{
    .heads = 8, .kv_heads = 4, .head_dim = 256, .context = 131072, .tied = true};
inline const Name kFeedForwardNorm{"ffn_norm", "pre_feedforward_layernorm"};

inline std::string read_activation(const Model& model) {
  return tensai::read_activation(model, {"", "hidden_activation"}, "gelu_pytorch_tanh");
}

// Joins the feed-forward's result with that of another branch from the same residual.
using Beside = std::function<Value(const Value& fed, const Value& residual)>;

// The rest of a layer after its attention. Both branches are normalized at both ends.
inline Value finish_layer(const Decoder& decoder, const Scope& layer, Value x,
                          const Value& attended, size_t hidden, const Beside& beside = {}) {
  x = x + decoder.rms_norm(layer, {"post_attention_norm", "post_attention_layernorm"},
                           decoder.project_attended(layer, attended));
  const Value normed = decoder.norm_before_feed_forward(layer, x);
  const Value fed = decoder.gated_projection(layer / Name{"", "mlp."}, normed, hidden);
  return x + decoder.rms_norm(layer, {"post_ffw_norm", "post_feedforward_layernorm"},
                              beside ? beside(fed, x) : fed);
}

}  // namespace tensai::gemma
