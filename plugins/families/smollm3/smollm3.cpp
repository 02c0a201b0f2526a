// SmolLM3: Llama's layout, but every fourth layer has no RoPE.
#include "tensai/blocks.hpp"

namespace {

using namespace tensai;

// Despite its name, Hugging Face's list has a 1 for each layer that does rotate.
const Name kRotaryLayers{"attention.rope_pattern", "no_rope_layers"};

bool rotates(const Model& model, size_t layer) {
  const size_t interval = model.count({"", "no_rope_layer_interval"}, 4);
  if (model.has(kRotaryLayers)) return model.flag_for_layer(kRotaryLayers, layer);
  return (layer + 1) % interval != 0;
}

void describe(Model& model) {
  refuse_optional_window(model);
  const Decoder decoder{model, {.tied = true}};
  const Rope rope =
      read_rope(model, {.head_dim = decoder.head_dim, .default_base = 2e6, .gguf_permutes = true});

  Value x = embed(decoder.table);
  for (size_t index = 0; index < decoder.layers; ++index) {
    const Scope layer = decoder.begin_layer(index);
    decoder.note_adjacent_pairs(layer);
    const Heads heads = decoder.project_heads(layer, decoder.norm_before_attention(layer, x));
    const bool rotary = rotates(model, index);
    model.note_for_layer(kRotaryLayers.gguf, rotary);
    const Value attended = rotary ? rotary_attention(heads, rope)
                                  : attend(heads.queries, remember(heads.keys, heads.values));
    x = x + decoder.project_attended(layer, attended);
    x = x + decoder.feed_forward(layer, decoder.norm_before_feed_forward(layer, x));
  }
  decoder.finish(x);
}

}  // namespace

TENSAI_FAMILY(describe);
