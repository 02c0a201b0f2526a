// OLMo 2 and 3: norms come after each branch, and on whole queries and keys. In OLMo 3, three
// layers in four see only a window, and their RoPE is not scaled.
#include "tensai/blocks.hpp"

namespace {

using namespace tensai;

Rope read_full_rope(const Model& model, const RopeOptions& options) {
  Rope rope = read_rope(model, options);
  // The first GGUFs of OLMo 3 have YaRN's whole magnitude under the key of its multiplier.
  const double stated = model.number({"rope.scaling.attn_factor"}, 1);
  if (stated != 1 && model.word({"rope.scaling.type"}, "") == "yarn") rope.magnitude = stated;
  return rope;
}

Value norm_all_heads(const Decoder& decoder, const Scope& layer, const Name& module,
                     const Value& heads) {
  return reshape(decoder.rms_norm(layer, module, flatten(heads)), heads.shape);
}

void describe(Model& model) {
  const bool is_third = model.architecture() == "olmo3";
  const Decoder decoder{model, {.epsilon = 1e-5}};
  const size_t window =
      is_third || model.is_gguf()
          ? model.count({"attention.sliding_window", "sliding_window"}, is_third ? 4096 : 0)
          : 0;
  RopeOptions options{.head_dim = decoder.head_dim,
                      .default_base = model.number({"rope.freq_base"}, is_third ? 5e5 : 1e4),
                      .layer_type = is_third ? "full_attention" : ""};
  const Rope full_rope = read_full_rope(model, options);
  options.layer_type = "sliding_attention";
  const Rope sliding_rope = window != 0 ? read_rope(model, options) : Rope{};
  const LayerPattern pattern{.usual_period = 4};

  Value x = embed(decoder.table);
  for (size_t index = 0; index < decoder.layers; ++index) {
    const Scope layer = decoder.begin_layer(index);
    const bool slides = window != 0 && pattern.includes(model, index);
    if (window != 0) model.note_for_layer(pattern.gguf_list, slides);
    Heads heads = decoder.project_heads(layer, x);
    heads.queries = norm_all_heads(decoder, layer, kQueryNorm, heads.queries);
    heads.keys = norm_all_heads(decoder, layer, kKeyNorm, heads.keys);
    const Value attended =
        slides ? rotary_attention(heads, sliding_rope, window) : rotary_attention(heads, full_rope);
    x = x + decoder.rms_norm(layer, {"post_attention_norm", "post_attention_layernorm"},
                             decoder.project_attended(layer, attended));
    x = x + decoder.rms_norm(layer, {"post_ffw_norm", "post_feedforward_layernorm"},
                             decoder.feed_forward(layer, x));
  }
  decoder.finish(x);
}

}  // namespace

TENSAI_FAMILY(describe);
