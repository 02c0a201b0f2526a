// Llama 2 and 3, and the models with their layout: SmolLM2, Mistral.
#include "tensai/blocks.hpp"
#include "tensai/rope.hpp"

namespace {

using namespace tensai;

void describe(Model& model) {
  const Decoder decoder{model};
  const Rope rope = read_rope(model, {.head_dim = decoder.head_dim, .gguf_permutes = true});
  const size_t window =
      model.architecture() == "mistral" ? model.count({"", "sliding_window"}, 0) : 0;

  Value x = embed(decoder.table);
  for (size_t index = 0; index < decoder.layers; ++index) {
    const Scope layer = decoder.begin_layer(index);
    decoder.note_adjacent_pairs(layer);
    const Heads heads = decoder.project_heads(layer, decoder.norm_before_attention(layer, x));
    x = x + decoder.project_attended(layer, rotary_attention(heads, rope, window));
    x = x + decoder.feed_forward(layer, decoder.norm_before_feed_forward(layer, x));
  }
  decoder.finish(x);
}

}  // namespace

TENSAI_FAMILY(describe);
