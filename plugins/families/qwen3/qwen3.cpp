// Qwen3: each query and key head is normalized before it is rotated.
#include "tensai/blocks.hpp"
#include "tensai/rope.hpp"

namespace {

using namespace tensai;

void describe(Model& model) {
  const Decoder decoder{model, {.head_dim = 128}};
  const Rope rope = read_rope(model, {.head_dim = decoder.head_dim});

  Value x = embed(decoder.table);
  for (size_t index = 0; index < decoder.layers; ++index) {
    const Scope layer = decoder.begin_layer(index);
    Heads heads = decoder.project_heads(layer, decoder.norm_before_attention(layer, x));
    heads = decoder.norm_heads(layer, heads);
    const Value attended = rotary_attention(heads, rope, read_optional_window(model, index));
    x = x + decoder.project_attended(layer, attended);
    x = x + decoder.feed_forward(layer, decoder.norm_before_feed_forward(layer, x));
  }
  decoder.finish(x);
}

}  // namespace

TENSAI_FAMILY(describe);
