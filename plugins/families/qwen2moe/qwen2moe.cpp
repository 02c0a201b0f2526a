// Qwen1.5-MoE and Qwen2-MoE: Qwen2's attention, routed experts and a shared one.
#include "tensai/experts.hpp"

namespace {

using namespace tensai;

void describe(Model& model) {
  refuse_optional_window(model);
  refuse_dense_layers(model);
  const Decoder decoder{.model = model, .attention_bias = model.flag({"", "qkv_bias"}, true)};
  const Experts experts{decoder, model.flag({"expert_weights_norm", "norm_topk_prob"}, false)};
  const Rope rope = read_rope(model, {.head_dim = decoder.head_dim});

  Value x = embed(decoder.table);
  for (size_t index = 0; index < decoder.layers; ++index) {
    const Scope layer = decoder.begin_layer(index);
    const Heads heads = decoder.project_heads(layer, decoder.norm_before_attention(layer, x));
    x = x + decoder.project_attended(layer, rotary_attention(heads, rope));
    x = x + experts.mix_with_shared(layer, decoder.norm_before_feed_forward(layer, x));
  }
  decoder.finish(x);
}

}  // namespace

TENSAI_FAMILY(describe);
