// Gemma 4: sliding and full layers with heads of different widths. The small models add an
// embedding for each layer and end in layers that share earlier keys and values; the larger ones
// use a full layer's keys as its values, and one has experts beside each feed-forward.
#include "mixture.hpp"
#include "tensai/gemma.hpp"

namespace {

using namespace tensai;

// What the layers of one type have in common.
struct LayerType {
  Decoder decoder;
  Rope rope;
  size_t window = 0;
  bool keys_are_values = false;
  Value state;  // of the last such layer that has its own
};

// transformers 5 states a full layer's sizes under that layer's number.
Name full_layer_key(const Decoder& decoder, const Name& common, const std::string& older) {
  const std::string section = text("per_layer_config.", decoder.layers - 1, ".");
  const auto has = [&](const std::string& key) { return decoder.model.has({"", key}); };
  if (has(section + common.hf)) return {common.gguf, section + common.hf};
  return {common.gguf, has(older) ? older : common.hf};
}

// Those of experts that are turned off, and those that the tensors' shapes are checked against.
void ignore_settled_sizes(const Decoder& decoder) {
  for (const char* key :
       {"num_experts", "top_k_experts", "moe_intermediate_size", "expert_intermediate_size",
        "vocab_size_per_layer_input", "global_head_dim", "num_global_key_value_heads"}) {
    decoder.model.ignore_settings({{"", key}});
  }
  for (size_t layer = 0; layer < std::min<size_t>(decoder.layers, 1024); ++layer) {
    for (const char* padding : {"", "0"}) {
      const Name section{"", text("per_layer_config.", padding, layer, ".")};
      decoder.model.ignore_settings({section + "head_dim", section + "num_key_value_heads"});
    }
  }
}

LayerType read_sliding_type(const Decoder& decoder) {
  const Model& model = decoder.model;
  const bool unified = model.architecture().starts_with("gemma4_unified");
  return {decoder,
          read_rope(model, {.head_dim = decoder.head_dim, .layer_type = "sliding_attention"}),
          model.count({"attention.sliding_window", "sliding_window"}, unified ? 1024 : 512)};
}

// The last layer is always a full one.
LayerType read_full_type(Decoder decoder) {
  const Model& model = decoder.model;
  const bool keys_are_values = model.flag({"", "attention_k_eq_v"}, false);
  const Name head_dim =
      full_layer_key(decoder, {"attention.key_length", "head_dim"}, "global_head_dim");
  decoder.head_dim = model.count(head_dim.hf == "head_dim" ? Name{head_dim.gguf} : head_dim, 512);
  model.note(head_dim.gguf, decoder.head_dim);
  const Name kv_heads =
      full_layer_key(decoder, kKvHeads, keys_are_values ? "num_global_key_value_heads" : "");
  decoder.kv_heads = model.count_for_layer(kv_heads, decoder.layers - 1);
  return {.decoder = decoder,
          .rope = read_rope(model, {.head_dim = decoder.head_dim,
                                    .default_base = 1e6,
                                    .hf_needs_type = true,
                                    .layer_type = "full_attention"}),
          .keys_are_values = keys_are_values};
}

Value attention(LayerType& type, const Scope& layer, const Value& x, bool shares_state) {
  const Decoder& decoder = type.decoder;
  Model& model = decoder.model;
  Heads heads{decoder.project_to_heads(layer, kQueries, x, decoder.heads)};
  if (shares_state) {
    if (type.state.model == nullptr) throw Error("a layer shares keys that no earlier layer has");
    for (const Name& unused : {kKeys, kValues, kKeyNorm}) {
      model.ignore_gguf_tensors((layer.prefix + unused + ".").gguf);
    }
    const Value queries = rotate(decoder.rms_norm(layer, kQueryNorm, heads.queries), type.rope);
    return attend(queries, type.state, {.scale = 1});
  }
  heads.keys = decoder.project_to_heads(layer, kKeys, x, decoder.kv_heads);
  const bool has_values = model.is_gguf() ? layer.has(kValues) : !type.keys_are_values;
  heads.values =
      norm(has_values ? decoder.project_to_heads(layer, kValues, x, decoder.kv_heads) : heads.keys,
           {.epsilon = decoder.epsilon});
  heads = decoder.norm_heads(layer, heads);
  const Value queries = rotate(heads.queries, type.rope);
  type.state = remember(rotate(heads.keys, type.rope), heads.values, type.window);
  return attend(queries, type.state, {.scale = 1});
}

// [layers * size]: a token's row of a second table, mixed with a projection of its embedding.
Value per_layer_inputs(const Decoder& decoder, const Value& embedded, size_t size) {
  const Scope& root = decoder.root;
  const size_t total = decoder.layers * size;
  const Value row = embed(root.table({"per_layer_token_embd", "embed_tokens_per_layer"}, total));
  const Value projected = root.project({"per_layer_model_proj", "per_layer_model_projection"},
                                       embedded, total, {.weight = {.least_bits = 8}});
  const Value normed =
      decoder.rms_norm(root, {"per_layer_proj_norm", "per_layer_projection_norm"},
                       reshape(projected * (1 / std::sqrt(decoder.width)), {decoder.layers, size}));
  return (flatten(normed) + row * std::sqrt(size)) * std::sqrt(0.5);
}

Value per_layer_branch(const Decoder& decoder, const Scope& layer, const Value& x,
                       const Value& input) {
  const Value gate = layer.project({"inp_gate", "per_layer_input_gate"}, x, input.width());
  const Value projected = layer.project({"proj", "per_layer_projection"},
                                        unary(decoder.activation, gate) * input, decoder.width);
  return decoder.rms_norm(layer, {"post_norm", "post_per_layer_input_norm"}, projected);
}

size_t read_per_layer_size(const Model& model) {
  const Name key{"embedding_length_per_layer_input", "hidden_size_per_layer_input"};
  const bool has_none = model.is_gguf() || model.architecture().starts_with("gemma4_unified");
  return model.has(key) || has_none ? model.count_or_zero(key) : model.count(key, 256);
}

// A GGUF states this tokenizer by its merges. llama.cpp's chat parser is not shown control tokens.
void note_tokenizer(const Model& model) {
  model.note_word("tokenizer.model", "gemma4");
  for (const char* marker : {"<|channel>", "<channel|>", "<|tool_call>", "<tool_call|>",
                             "<|tool_response>", "<tool_response|>", "<|\"|>"}) {
    model.note_word("tokenizer.visible_token", marker);
  }
}

void describe(Model& model) {
  note_tokenizer(model);
  const Decoder decoder{.model = model,
                        .usual = gemma::kDefaults,
                        .kv_heads = model.count_for_layer(kKvHeads, 0),
                        .head_dim = model.count({"attention.key_length_swa", "head_dim"}, 256),
                        .activation = gemma::read_activation(model),
                        .feed_forward_norm = gemma::kFeedForwardNorm};
  ignore_settled_sizes(decoder);
  LayerType sliding = read_sliding_type(decoder);
  LayerType full = read_full_type(decoder);
  const size_t sharing =
      model.count_or_zero({"attention.shared_kv_layers", "num_kv_shared_layers"});
  const size_t widening = model.flag({"", "use_double_wide_mlp"}, false) ? 2 : 1;
  const size_t input_size = read_per_layer_size(model);

  Value x = embed(decoder.table) * std::sqrt(decoder.width);
  const Value inputs = input_size != 0 ? per_layer_inputs(decoder, x, input_size) : Value{};
  const std::optional<gemma4::Mixture> mixture = gemma4::read_mixture(decoder, x);
  for (size_t index = 0; index < decoder.layers; ++index) {
    const Scope layer = decoder.begin_layer(index);
    const bool slides =
        index + 1 < decoder.layers && LayerPattern{.usual_period = 6}.includes(model, index);
    const bool shares = index + sharing >= decoder.layers;
    const Value attended =
        attention(slides ? sliding : full, layer, decoder.norm_before_attention(layer, x), shares);
    const size_t hidden =
        model.count_for_layer({"feed_forward_length", "intermediate_size"}, index) *
        (shares ? widening : 1);
    model.note_for_layer("feed_forward_length", hidden);
    model.note_for_layer(kKvHeads.gguf, (slides ? sliding : full).decoder.kv_heads);
    model.note_for_layer(LayerPattern{}.gguf_list, slides);
    x = gemma::finish_layer(decoder, layer, x, attended, hidden,
                            mixture ? mixture->in(layer) : nullptr);
    if (input_size != 0) {
      x = x + per_layer_branch(decoder, layer, x, slice(inputs, index * input_size, input_size));
    }
    const Name scale{"layer_output_scale.weight", "layer_scalar"};
    if (model.has_tensor(layer.prefix + scale)) x = x * layer.tensor(scale, {1});
  }
  decoder.finish(x);
}

}  // namespace

TENSAI_FAMILY(describe);
