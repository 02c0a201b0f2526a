// Qwen2 and Qwen2.5: biases on the queries, keys and values.
#include "tensai/blocks.hpp"
#include "tensai/rope.hpp"

namespace {

using namespace tensai;

void describe(Model& model) {
  const Decoder decoder{.model = model, .attention_bias = true};
  const Rope rope = read_rope(model, {.head_dim = decoder.head_dim});

  Value x = embed(decoder.table);
  for (size_t index = 0; index < decoder.layers; ++index) {
    const Scope layer = decoder.begin_layer(index);
    const Heads heads = decoder.project_heads(layer, decoder.norm_before_attention(layer, x));
    const Value attended = rotary_attention(heads, rope, read_optional_window(model, index));
    x = x + decoder.project_attended(layer, attended);
    x = x + decoder.feed_forward(layer, decoder.norm_before_feed_forward(layer, x));
  }
  decoder.finish(x);
}

}  // namespace

TENSAI_FAMILY(describe);
