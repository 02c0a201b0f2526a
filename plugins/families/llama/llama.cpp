// Llama 2 and 3, and the models with their layout: SmolLM2, Mistral.
#include "tensai/blocks.hpp"
#include "tensai/rope.hpp"

namespace {

using namespace tensai;

const Name kWindow{"attention.sliding_window", "sliding_window"};

// Mistral has a window on every layer, unless it lists them. Llama's configs may state one that
// transformers does not use.
size_t read_window(const Model& model, size_t layer) {
  if (!model.has(kWindow) || (!model.is_gguf() && model.architecture() != "mistral")) return 0;
  const LayerPattern pattern;
  if (!model.has({pattern.gguf_list, "layer_types"})) return model.count_or_zero(kWindow);
  const bool slides = pattern.includes(model, layer);
  model.note_for_layer(pattern.gguf_list, slides);
  return slides ? model.count(kWindow) : 0;
}

void describe(Model& model) {
  model.refuse_if_set({"", "rope_interleaved"});
  model.ignore_settings({{"", "is_llama_config"}, {"", "max_window_layers"}});
  const Decoder decoder{model};
  const Rope rope = read_rope(model, {.head_dim = decoder.head_dim, .gguf_permutes = true});

  Value x = embed(decoder.table);
  for (size_t index = 0; index < decoder.layers; ++index) {
    const Scope layer = decoder.begin_layer(index);
    decoder.note_adjacent_pairs(layer);
    const Heads heads = decoder.project_heads(layer, decoder.norm_before_attention(layer, x));
    x = x +
        decoder.project_attended(layer, rotary_attention(heads, rope, read_window(model, index)));
    x = x + decoder.feed_forward(layer, decoder.norm_before_feed_forward(layer, x));
  }
  decoder.finish(x);
}

}  // namespace

TENSAI_FAMILY(describe);
