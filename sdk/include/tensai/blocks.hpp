// Parts that many families share. They are ordinary functions over ops.hpp: use any, or none.
#pragma once

#include "tensai/ops.hpp"

namespace tensai {

struct ProjectionOptions {
  bool needs_bias = false;  // a bias that the checkpoint has is used either way
  WeightOptions weight;
};

// The modules below a prefix, each a `.weight` and perhaps a `.bias`.
struct Scope {
  Model& model;
  Name prefix;

  Scope operator/(const Name& inner) const {
    return {model, {prefix.gguf + inner.gguf, prefix.hf + inner.hf}};
  }

  Value weight(const Name& module, const Shape& shape, const WeightOptions& options = {}) const {
    return model.weight(prefix + module + ".weight", shape, options);
  }

  Value bias(const Name& module, size_t size, bool required) const {
    const Name name = prefix + module + ".bias";
    return required || model.has_tensor(name) ? model.weight(name, {size}) : Value{};
  }

  Value project(const Name& module, const Value& x, size_t outputs,
                const ProjectionOptions& options = {}) const {
    const Value matrix = weight(module, {outputs, x.width()}, options.weight);
    return linear(x, matrix, bias(module, outputs, options.needs_bias));
  }

  Value rms_norm(const Name& module, const Value& x, double epsilon) const {
    return norm(x, {.epsilon = epsilon, .weight = weight(module, {x.width()})});
  }

  Value layer_norm(const Name& module, const Value& x, double epsilon) const {
    return norm(x, {.kind = "layer",
                    .epsilon = epsilon,
                    .weight = weight(module, {x.width()}),
                    .bias = bias(module, x.width(), true)});
  }
};

// The `unary` function that a Hugging Face activation setting names.
inline std::string read_activation(const Model& model, const Name& key, const std::string& usual) {
  std::string name = model.word(key, usual);
  if (name == "gelu_new" || name == "gelu_pytorch_tanh") return "gelu_tanh";
  if (name == "swish") return "silu";
  if (name != "silu" && name != "gelu" && name != "relu") model.unsupported(key, name);
  return name;
}

// Most GGUFs have no setting for it.
inline size_t read_vocabulary(const Model& model) {
  return model.is_gguf() ? model.tensor_shape({"token_embd.weight"})[0]
                         : model.count({"", "vocab_size"});
}

// Projects to the vocabulary, with the embedding table if the checkpoint ties the two.
inline Value project_to_logits(const Value& x, const Value& table, bool tied_by_default) {
  Model& model = *x.model;
  const Name head{"output.weight", "lm_head.weight"};
  const bool tied = model.is_gguf() ? !model.has_tensor(head)
                                    : model.flag({"", "tie_word_embeddings"}, tied_by_default);
  return linear(x, tied ? table : model.weight(head, table.shape, {.least_bits = 8}));
}

// The queries, keys and values of one layer, each [heads, head_dim].
struct Heads {
  Value queries;
  Value keys;
  Value values;
};

// The settings and the ends of a pre-norm decoder whose names follow Llama's.
struct Decoder {
  Model& model;
  Scope root{model, {"", "model."}};
  size_t layers = model.count({"block_count", "num_hidden_layers"});
  size_t width = model.count({"embedding_length", "hidden_size"});
  size_t heads = model.count({"attention.head_count", "num_attention_heads"});
  size_t kv_heads = model.count({"attention.head_count_kv", "num_key_value_heads"}, heads);
  size_t head_dim = model.count({"attention.key_length", "head_dim"}, width / heads);
  size_t context = model.count({"context_length", "max_position_embeddings"});
  double epsilon = model.number({"attention.layer_norm_rms_epsilon", "rms_norm_eps"}, 1e-6);
  std::string activation = read_activation(model, {"", "hidden_act"}, "silu");
  bool attention_bias = model.flag({"", "attention_bias"}, false);
  Value table = root.weight({"token_embd", "embed_tokens"}, {read_vocabulary(model), width},
                            {.least_bits = 8});

  Scope begin_layer(size_t index) const {
    model.begin_layer(index);
    return root / Name{text("blk.", index, "."), text("layers.", index, ".")};
  }

  Value norm_before_attention(const Scope& layer, const Value& x) const {
    return layer.rms_norm({"attn_norm", "input_layernorm"}, x, epsilon);
  }
  Value norm_before_feed_forward(const Scope& layer, const Value& x) const {
    return layer.rms_norm({"ffn_norm", "post_attention_layernorm"}, x, epsilon);
  }

  Heads project_heads(const Scope& layer, const Value& x) const {
    const auto project = [&](const Name& module, size_t count) {
      const Value flat = layer.project(module, x, count * head_dim, {.needs_bias = attention_bias});
      return reshape(flat, {count, head_dim});
    };
    return {project({"attn_q", "self_attn.q_proj"}, heads),
            project({"attn_k", "self_attn.k_proj"}, kv_heads),
            project({"attn_v", "self_attn.v_proj"}, kv_heads)};
  }

  Heads norm_heads(const Scope& layer, const Heads& from) const {
    return {layer.rms_norm({"attn_q_norm", "self_attn.q_norm"}, from.queries, epsilon),
            layer.rms_norm({"attn_k_norm", "self_attn.k_norm"}, from.keys, epsilon), from.values};
  }

  Value project_attended(const Scope& layer, const Value& attended) const {
    return layer.project({"attn_output", "self_attn.o_proj"}, attended, width);
  }

  Value feed_forward(const Scope& layer, const Value& x) const {
    const size_t hidden = model.count({"feed_forward_length", "intermediate_size"});
    const Value gate = layer.project({"ffn_gate", "mlp.gate_proj"}, x, hidden);
    const Value up = layer.project({"ffn_up", "mlp.up_proj"}, x, hidden);
    return layer.project({"ffn_down", "mlp.down_proj"}, unary(activation, gate) * up, width);
  }

  // The final norm and the logits, placed as one more layer.
  void finish(const Value& x) const {
    model.begin_layer(layers);
    const Value normed = root.rms_norm({"output_norm", "norm"}, x, epsilon);
    model.declare({"logits", project_to_logits(normed, table, false)});
    model.declare({"context_length", context});
  }
};

// Rotates queries and keys, stores keys and values, and attends.
inline Value rotary_attention(const Heads& heads, const Rope& rope, size_t window = 0) {
  const Value queries = rotate(heads.queries, rope);
  return attend(queries, remember(rotate(heads.keys, rope), heads.values, window));
}

// The window of a layer in a Hugging Face config with `use_sliding_window`, or 0.
inline size_t read_optional_window(const Model& model, size_t layer) {
  if (!model.flag({"", "use_sliding_window"}, false)) return 0;
  const std::string types = model.word({"", "layer_types"}, "");
  std::istringstream list(types);
  std::string type;
  for (size_t i = 0; i <= layer; ++i) std::getline(list, type, ',');
  const bool slides =
      types.empty() ? static_cast<double>(layer) >= model.number({"", "max_window_layers"}, 28)
                    : type == "sliding_attention";
  return slides ? model.count({"", "sliding_window"}, 0) : 0;
}

}  // namespace tensai
