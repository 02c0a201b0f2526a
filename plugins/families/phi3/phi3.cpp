// Phi-3, Phi-3.5 and Phi-4: Llama's layout with fused projections, often with LongRoPE.
#include "tensai/blocks.hpp"
#include "tensai/extras.hpp"

namespace {

using namespace tensai;

Heads project_heads(const Decoder& decoder, const Scope& layer, const Value& x) {
  const Shape queries{decoder.heads, decoder.head_dim};
  const Shape keys{decoder.kv_heads, decoder.head_dim};
  const auto parts =
      layer.project_fused({"attn_qkv", "self_attn.qkv_proj"}, x,
                          {element_count(queries), element_count(keys), element_count(keys)});
  return {reshape(parts[0], queries), reshape(parts[1], keys), reshape(parts[2], keys)};
}

void describe(Model& model) {
  // Phi-4-mini states these, and its code does not read them.
  model.ignore_settings({{"", "full_attn_mod"}, {"", "interpolate_factor"}});
  const Decoder decoder{model, {.epsilon = 1e-5}};
  const size_t hidden = model.count({"feed_forward_length", "intermediate_size"});
  const size_t window = model.count_or_zero({"attention.sliding_window", "sliding_window"});
  const Rope rope = read_rope(model, {.head_dim = decoder.head_dim});

  Value x = embed(decoder.table);
  for (size_t index = 0; index < decoder.layers; ++index) {
    const Scope layer = decoder.begin_layer(index);
    const Heads heads = project_heads(decoder, layer, decoder.norm_before_attention(layer, x));
    x = x + decoder.project_attended(layer, rotary_attention(heads, rope, window));
    const auto halves =
        layer.project_fused({"ffn_up", "mlp.gate_up_proj"},
                            decoder.norm_before_feed_forward(layer, x), {hidden, hidden});
    x = x + layer.project({"ffn_down", "mlp.down_proj"},
                          unary(decoder.activation, halves[0]) * halves[1], decoder.width);
  }
  decoder.finish(x);
}

// A GGUF has no key for what tokenizer.json calls `rstrip`.
const FamilyExtras kExtras{.text = {.markers_strip_after = true}};

}  // namespace

TENSAI_FAMILY_WITH(describe, kExtras);
