// Qwen3-MoE: Qwen3's attention and routed experts.
#include "tensai/experts.hpp"

namespace {

using namespace tensai;

void describe(Model& model) {
  refuse_optional_window(model);
  if (const Name key{"", "use_qk_norm"}; !model.flag(key, true)) model.unsupported(key, "false");
  refuse_dense_layers(model);
  const Decoder decoder{model};
  // The converter drops this setting, which every published model has on.
  const Experts experts{decoder,
                        model.flag({"expert_weights_norm", "norm_topk_prob"}, model.is_gguf())};
  const Rope rope = read_rope(model, {.head_dim = decoder.head_dim});

  Value x = embed(decoder.table);
  for (size_t index = 0; index < decoder.layers; ++index) {
    const Scope layer = decoder.begin_layer(index);
    const Heads heads = decoder.project_heads(layer, decoder.norm_before_attention(layer, x));
    const Value attended = rotary_attention(decoder.norm_heads(layer, heads), rope);
    x = x + decoder.project_attended(layer, attended);
    x = x + experts.mix(layer, decoder.norm_before_feed_forward(layer, x));
  }
  decoder.finish(x);
}

}  // namespace

TENSAI_FAMILY(describe);
