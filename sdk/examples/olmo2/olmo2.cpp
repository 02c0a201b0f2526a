// OLMo 2: norms come after attention and the feed-forward, and on whole queries and keys.
#include "tensai/blocks.hpp"

namespace {

using namespace tensai;

void describe(Model& model) {
  const Decoder decoder{model, {.epsilon = 1e-5}};
  const Rope rope = read_rope(model, {.head_dim = decoder.head_dim});
  // OLMo 3's GGUFs have this architecture too.
  model.refuse_if_set({"attention.sliding_window", ""});

  Value x = embed(decoder.table);
  for (size_t index = 0; index < decoder.layers; ++index) {
    const Scope layer = decoder.begin_layer(index);
    const auto norm_together = [&](const Name& module, const Value& heads) {
      return reshape(decoder.rms_norm(layer, module, flatten(heads)), heads.shape);
    };
    Heads heads = decoder.project_heads(layer, x);
    heads.queries = norm_together(kQueryNorm, heads.queries);
    heads.keys = norm_together(kKeyNorm, heads.keys);
    const Value attended = decoder.project_attended(layer, rotary_attention(heads, rope));
    x = x + decoder.rms_norm(layer, {"post_attention_norm", "post_attention_layernorm"}, attended);
    const Value fed = decoder.feed_forward(layer, x);
    x = x + decoder.rms_norm(layer, {"post_ffw_norm", "post_feedforward_layernorm"}, fed);
  }
  decoder.finish(x);
}

}  // namespace

TENSAI_FAMILY(describe);
