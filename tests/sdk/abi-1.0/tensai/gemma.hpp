// What the generations of Gemma have in common.
#pragma once

#include "tensai/blocks.hpp"

namespace tensai::gemma {

inline const DecoderDefaults kDefaults{
    .heads = 8, .kv_heads = 4, .head_dim = 256, .context = 131072, .tied = true};
inline const Name kFeedForwardNorm{"ffn_norm", "pre_feedforward_layernorm"};

inline std::string read_activation(const Model& model) {
  return tensai::read_activation(model, {"", "hidden_activation"}, "gelu_pytorch_tanh");
}

// Embedding models of these families see their text both ways. Images alone do so under "vision".
inline void refuse_other_attention(const Model& model, bool hf_sees_both_ways) {
  const Name key{"attention.causal", "use_bidirectional_attention"};
  if (model.is_gguf() ? !model.flag(key, true) : hf_sees_both_ways) {
    model.unsupported(key, "set for attention both ways");
  }
  model.refuse_if_set({"attn_logit_softcapping", "attn_logit_softcapping"});
}

// The rest of a layer after its attention. Both branches are normalized at both ends.
inline Value finish_layer(const Decoder& decoder, const Scope& layer, Value x,
                          const Value& attended, size_t hidden) {
  x = x + decoder.rms_norm(layer, {"post_attention_norm", "post_attention_layernorm"},
                           decoder.project_attended(layer, attended));
  const Value normed = decoder.norm_before_feed_forward(layer, x);
  return x + decoder.rms_norm(layer, {"post_ffw_norm", "post_feedforward_layernorm"},
                              decoder.gated_projection(layer / Name{"", "mlp."}, normed, hidden));
}

}  // namespace tensai::gemma
