// Gemma 3: five layers in six see only a window, and norms stand on both sides of each branch.
// EmbeddingGemma is the same layers as an encoder.
#include "tensai/gemma.hpp"

namespace {

using namespace tensai;

// GGUFs do not state it. It is the head's size, except in the 27B, which alone has 62 layers.
double read_attention_scale(const Decoder& decoder) {
  const size_t in_gguf = decoder.layers == 62 ? decoder.width / decoder.heads : decoder.head_dim;
  const Model& model = decoder.model;
  return 1 / std::sqrt(model.count({"", "query_pre_attn_scalar"}, model.is_gguf() ? in_gguf : 256));
}

// Ollama's file of EmbeddingGemma says that it is Gemma 3, and only its Dense modules tell.
bool is_ollamas_encoder(const Model& model) { return model.has_tensor({"dense.0.weight"}); }

bool is_encoder(const Model& model) {
  if (model.is_gguf())
    return model.architecture() == "gemma-embedding" || is_ollamas_encoder(model);
  return model.word({"", "architectures"}, "") == "Gemma3TextModel" &&
         model.flag({"", "use_bidirectional_attention"}, false);
}

void finish_encoder(const Decoder& decoder, const Value& x) {
  Model& model = decoder.model;
  model.note_word("architecture", "gemma-embedding");
  model.begin_layer(decoder.layers);
  const Name norm{model.has_tensor({"norm.weight"}) ? "norm" : "output_norm", "norm"};
  model.declare({"hidden", decoder.rms_norm(decoder.root, norm, x)});
  model.declare({"context_length", decoder.context});
  // The host applies the Dense modules after pooling.
  model.ignore_gguf_tensors("dense");
  for (const char* key : {"dense_2_feat_in", "dense_2_feat_out", "dense_3_feat_in",
                          "dense_3_feat_out", "attention.causal"}) {
    model.ignore_settings({{key}});
  }
  model.ignore_settings({{"", "hidden_act"}, {"", "is_causal"}});
}

void describe(Model& model) {
  const Decoder decoder{.model = model,
                        .usual = gemma::kDefaults,
                        .causal = !is_encoder(model) && require_causal(model),
                        .activation = gemma::read_activation(model),
                        .norm_weights = {.hf_function = "one_plus"},
                        .feed_forward_norm = gemma::kFeedForwardNorm};
  const size_t hidden = model.count({"feed_forward_length", "intermediate_size"});
  const Name window_key{"attention.sliding_window", "sliding_window"};
  const size_t window = model.count(window_key, model.is_gguf() ? 0 : 4096);
  if (!decoder.causal && window == 1) model.reject(window_key, "at least 2");
  const double scale = read_attention_scale(decoder);
  const Rope full_rope = read_rope(
      model, {.head_dim = decoder.head_dim, .default_base = 1e6, .layer_type = "full_attention"});
  const Rope sliding_rope = read_rope(model, {.head_dim = decoder.head_dim,
                                              .layer_type = "sliding_attention",
                                              .older_base_key = "rope_local_base_freq"});

  Value x = embed(decoder.table) * std::sqrt(decoder.width);
  for (size_t index = 0; index < decoder.layers; ++index) {
    const Scope layer = decoder.begin_layer(index);
    const bool slides = window != 0 && LayerPattern{.usual_period = 6}.includes(model, index);
    Heads heads = decoder.project_heads(layer, decoder.norm_before_attention(layer, x));
    heads = decoder.norm_heads(layer, heads);
    const Rope& rope = slides ? sliding_rope : full_rope;
    const size_t seen = slides ? window : 0;
    const auto both_ways = [&] {
      const Value queries = rotate(heads.queries, rope);
      return attend_both_ways(queries, rotate(heads.keys, rope), heads.values, seen / 2,
                              {.scale = scale});
    };
    const Value attended =
        decoder.causal ? rotary_attention(heads, rope, seen, {.scale = scale}) : both_ways();
    x = gemma::finish_layer(decoder, layer, x, attended, hidden);
  }
  decoder.causal ? decoder.finish(x) : finish_encoder(decoder, x);
}

}  // namespace

TENSAI_FAMILY(describe);
