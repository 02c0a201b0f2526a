// Gemma 3: five layers in six see only a window, and norms stand on both sides of each branch.
#include "tensai/gemma.hpp"

namespace {

using namespace tensai;

// GGUFs do not state it. It is the head's size, except in the 27B, which alone has 62 layers.
double read_attention_scale(const Decoder& decoder) {
  const size_t in_gguf = decoder.layers == 62 ? decoder.width / decoder.heads : decoder.head_dim;
  const Model& model = decoder.model;
  return 1 / std::sqrt(model.count({"", "query_pre_attn_scalar"}, model.is_gguf() ? in_gguf : 256));
}

void describe(Model& model) {
  const Decoder decoder{.model = model,
                        .usual = gemma::kDefaults,
                        .activation = gemma::read_activation(model),
                        .norm_weights = {.hf_function = "one_plus"},
                        .feed_forward_norm = gemma::kFeedForwardNorm};
  const size_t hidden = model.count({"feed_forward_length", "intermediate_size"});
  const size_t window =
      model.count({"attention.sliding_window", "sliding_window"}, model.is_gguf() ? 0 : 4096);
  const double scale = read_attention_scale(decoder);
  const Rope full_rope = read_rope(
      model, {.head_dim = decoder.head_dim, .default_base = 1e6, .layer_type = "full_attention"});
  const Rope sliding_rope = read_rope(model, {.head_dim = decoder.head_dim,
                                              .layer_type = "sliding_attention",
                                              .older_base_key = "rope_local_base_freq"});

  Value x = embed(decoder.table) * std::sqrt(decoder.width);
  for (size_t index = 0; index < decoder.layers; ++index) {
    const Scope layer = decoder.begin_layer(index);
    const bool slides = window != 0 && LayerPattern{.usual_period = 6}.includes(model, index);
    Heads heads = decoder.project_heads(layer, decoder.norm_before_attention(layer, x));
    heads = decoder.norm_heads(layer, heads);
    const Value attended = rotary_attention(heads, slides ? sliding_rope : full_rope,
                                            slides ? window : 0, {.scale = scale});
    x = gemma::finish_layer(decoder, layer, x, attended, hidden);
  }
  decoder.finish(x);
}

}  // namespace

TENSAI_FAMILY(describe);
