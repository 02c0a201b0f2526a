// LFM2 and LFM2.5: most layers have a short convolution between two gates in place of attention.
#include "tensai/blocks.hpp"

namespace {

using namespace tensai;

bool attends(const Model& model, size_t layer) {
  const Name indices{"", "full_attn_idxs"};
  const bool has_indices = model.has(indices);  // which `layer_types` overrides
  if (model.is_gguf()) return model.flag_for_layer(kKvHeads, layer);
  if (model.has({"", "layer_types"})) {
    return !LayerPattern{.type = "conv", .period = {}}.includes(model, layer);
  }
  return !has_indices ||
         std::ranges::count(model.numbers(indices), static_cast<double>(layer)) != 0;
}

Value convolution(const Scope& layer, const Value& x, size_t taps) {
  const Scope scope = layer / Name{"shortconv.", "conv."};
  const size_t width = x.width();
  const auto parts = scope.project_fused({"in_proj", "in_proj"}, x, {width, width, width});
  const Value filter = scope.weight({"conv", "conv"}, {width, taps});
  const Value mixed = causal_conv(parts[0] * parts[2], filter);
  return scope.project({"out_proj", "out_proj"}, parts[1] * mixed, width);
}

Value attention(const Decoder& decoder, const Scope& layer, const Value& x, const Rope& rope) {
  Heads heads = decoder.project_heads(layer, x);
  heads.queries = decoder.rms_norm(layer, {"attn_q_norm", "self_attn.q_layernorm"}, heads.queries);
  heads.keys = decoder.rms_norm(layer, {"attn_k_norm", "self_attn.k_layernorm"}, heads.keys);
  return layer.project({"attn_output", "self_attn.out_proj"}, rotary_attention(heads, rope),
                       decoder.width);
}

// A config derives this size from several settings, and some GGUFs state it wrongly.
Value feed_forward(const Decoder& decoder, const Scope& layer, const Value& x) {
  const Scope scope = layer / Name{"", "feed_forward."};
  const size_t hidden = scope.rows({"ffn_gate", decoder.gated_names.gate}, decoder.width);
  decoder.model.note("feed_forward_length", hidden);
  return decoder.gated_projection(scope, x, hidden);
}

// These repeat other settings or the tensors' shapes.
void ignore_settled_settings(const Model& model) {
  model.ignore_settings({{"feed_forward_length", "intermediate_size"}});
  for (const char* key : {"block_dim", "block_ff_dim", "block_auto_adjust_ff_dim",
                          "block_ffn_dim_multiplier", "block_multiple_of", "block_norm_eps",
                          "conv_dim", "conv_dim_out", "num_heads", "tie_embedding"}) {
    model.ignore_settings({{"", key}});
  }
}

void describe(Model& model) {
  ignore_settled_settings(model);
  model.refuse_if_set({"", "conv_bias"});
  for (const Name& key : {Name{"", "block_use_swiglu"}, Name{"", "use_pos_enc"}}) {
    if (!model.flag(key, true)) model.unsupported(key, "false");
  }
  const Decoder decoder{
      .model = model,
      .usual = {.tied = true},
      .kv_heads = read_kv_heads(model),
      .epsilon = model.number({"attention.layer_norm_rms_epsilon", "norm_eps"}, 1e-5),
      .feed_forward_norm = {"ffn_norm", "ffn_norm"},
      .gated_names = {"w1", "w3", "w2"}};
  const size_t taps = model.count({"shortconv.l_cache", "conv_L_cache"}, 3);
  const Rope rope = read_rope(model, {.head_dim = decoder.head_dim, .default_base = 1e6});

  Value x = embed(decoder.table);
  for (size_t index = 0; index < decoder.layers; ++index) {
    const Scope layer = decoder.begin_layer(index);
    const Value normed = decoder.rms_norm(layer, {"attn_norm", "operator_norm"}, x);
    const bool has_attention = attends(model, index);
    model.note_for_layer(kKvHeads.gguf, has_attention ? decoder.kv_heads : 0);
    x = x + (has_attention ? attention(decoder, layer, normed, rope)
                           : convolution(layer, normed, taps));
    x = x + feed_forward(decoder, layer, decoder.norm_before_feed_forward(layer, x));
  }
  const bool is_from_ollama = decoder.root.has({"output_norm"});
  decoder.finish(x, {is_from_ollama ? "output_norm" : "token_embd_norm", "embedding_norm"});
}

}  // namespace

TENSAI_FAMILY(describe);
