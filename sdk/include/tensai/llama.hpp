// Llama's stack of layers, for the families that change little in it.
#pragma once

#include <functional>

#include "tensai/blocks.hpp"

namespace tensai::llama {

inline const Name kWindow{"attention.sliding_window", "sliding_window"};

// As in Mistral: a stated window is on every layer, unless the model lists the layers.
inline size_t read_window(const Model& model, size_t layer) {
  if (!model.has(kWindow)) return 0;
  const LayerPattern pattern;
  if (!model.has({pattern.gguf_list, "layer_types"})) return model.count_or_zero(kWindow);
  const bool slides = pattern.includes(model, layer);
  model.note_for_layer(pattern.gguf_list, slides);
  return slides ? model.count(kWindow) : 0;
}

// What a family does otherwise than Llama.
struct Changes {
  std::optional<Rope> rope;  // read with `gguf_permutes`
  bool has_windows = false;  // obeys `read_window`
  AttentionOptions attention;
  Value query_scale;          // one number for each token
  double residual_scale = 1;  // of each branch, before it is added
  std::function<Value(const Scope& layer, const Value& normed)> feed_forward;
};

// From the embeddings to the input of the final norm.
inline Value layers(const Decoder& decoder, Value x, const Changes& changes = {}) {
  const Model& model = decoder.model;
  const Rope rope = changes.rope
                        ? *changes.rope
                        : read_rope(model, {.head_dim = decoder.head_dim, .gguf_permutes = true});
  const auto add = [&](const Value& branch) {
    x = x + (changes.residual_scale == 1 ? branch : branch * changes.residual_scale);
  };
  for (size_t index = 0; index < decoder.layers; ++index) {
    const Scope layer = decoder.begin_layer(index);
    decoder.note_adjacent_pairs(layer);
    Heads heads = decoder.project_heads(layer, decoder.norm_before_attention(layer, x));
    if (changes.query_scale.model != nullptr) heads.queries = heads.queries * changes.query_scale;
    const size_t window = changes.has_windows ? read_window(model, index) : 0;
    add(decoder.project_attended(layer, rotary_attention(heads, rope, window, changes.attention)));
    const Value normed = decoder.norm_before_feed_forward(layer, x);
    add(changes.feed_forward ? changes.feed_forward(layer, normed)
                             : decoder.feed_forward(layer, normed));
  }
  return x;
}

}  // namespace tensai::llama
