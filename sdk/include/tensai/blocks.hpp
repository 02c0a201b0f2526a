// Parts that many families share. They are ordinary functions over ops.hpp: use any, or none.
#pragma once

#include "tensai/ops.hpp"
#include "tensai/rope.hpp"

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

  bool has(const Name& module) const { return model.has_tensor(prefix + module + ".weight"); }
  // The rows of a module's matrix, for sizes that GGUFs have no setting for.
  size_t rows(const Name& module, size_t width) const {
    return element_count(model.tensor_shape(prefix + module + ".weight")) / width;
  }

  // A tensor that is no module's, by its whole name.
  Value tensor(const Name& name, const Shape& shape, const WeightOptions& options = {}) const {
    return model.weight(prefix + name, shape, options);
  }
  Value weight(const Name& module, const Shape& shape, const WeightOptions& options = {}) const {
    return tensor(module + ".weight", shape, options);
  }
  // For `embed`, and for the logits where they are tied to it.
  Value table(const Name& module, size_t width) const {
    return weight(module, {rows(module, width), width}, {.least_bits = 8});
  }

  Value bias(const Name& module, size_t size, bool required,
             const WeightOptions& options = {}) const {
    const Name name = module + ".bias";
    return required || model.has_tensor(prefix + name) ? tensor(name, {size}, options) : Value{};
  }

  Value project(const Name& module, const Value& x, size_t outputs,
                const ProjectionOptions& options = {}) const {
    const Value matrix = weight(module, {outputs, x.width()}, options.weight);
    const WeightOptions same_part{options.weight.gguf_part, options.weight.hf_part};
    return linear(x, matrix, bias(module, outputs, options.needs_bias, same_part));
  }

  // One projection for each of the matrices that a module holds, one below the other.
  std::vector<Value> project_fused(const Name& module, const Value& x, const Shape& sizes) const {
    std::vector<Value> results;
    Part part{.period = std::reduce(sizes.begin(), sizes.end())};
    for (const size_t size : sizes) {
      part.run = size;
      results.push_back(project(module, x, size, {.weight = {part, part}}));
      part.first += size;
    }
    return results;
  }

  Value layer_norm(const Name& module, const Value& x, double epsilon,
                   bool needs_bias = true) const {
    return norm(x, {.kind = "layer",
                    .epsilon = epsilon,
                    .weight = weight(module, {x.width()}),
                    .bias = bias(module, x.width(), needs_bias)});
  }
};

// Hugging Face names start with the wrappers that a model was saved in, so this finds the first of
// `prefixes` that has the module. If none does, errors will name the first.
inline Scope find_root(Model& model, const std::string& module,
                       std::initializer_list<std::string> prefixes) {
  const auto* found = std::ranges::find_if(prefixes, [&](const std::string& prefix) {
    return model.has_tensor({"", prefix + module + ".weight"});
  });
  return {model, {"", found != prefixes.end() ? *found : *prefixes.begin()}};
}

// The `unary` function that a Hugging Face activation setting names.
inline std::string read_activation(const Model& model, const Name& key, const std::string& usual) {
  std::string name = model.word(key, usual);
  model.note_word(key.gguf, name);
  if (name == "gelu_new" || name == "gelu_pytorch_tanh") return "gelu_tanh";
  if (name == "swish") return "silu";
  if (name != "silu" && name != "gelu" && name != "relu") model.unsupported(key, name);
  return name;
}

// Projects to the vocabulary, with the embedding table if the checkpoint has no head of its own.
inline Value project_to_logits(const Value& x, const Value& table, bool tied_by_default) {
  Model& model = *x.model;
  const Scope root = find_root(model, "lm_head", {"", "language_model."});
  const Name head{"output", "lm_head"};
  const bool tied = !root.has(head) &&
                    (model.is_gguf() || model.flag({"", "tie_word_embeddings"}, tied_by_default));
  return linear(x, tied ? table : root.weight(head, table.shape, {.least_bits = 8}));
}

// Which layers are of one type, where the others have full attention.
struct LayerPattern {
  std::string type = "sliding_attention";                      // in Hugging Face's `layer_types`
  std::string gguf_list = "attention.sliding_window_pattern";  // a flag for each layer
  // With no list, one layer in every `period` has full attention: the last, or the first.
  Name period{"attention.sliding_window_pattern", "sliding_window_pattern"};
  size_t usual_period = 6;
  bool full_first = false;

  bool includes(const Model& model, size_t layer) const {
    const Name list{gguf_list, "layer_types"};
    model.ignore_settings({period});  // which a list overrides
    if (model.is_gguf() && model.has(list) && model.numbers(list).size() > 1) {
      return model.flag_for_layer(list, layer);
    }
    if (model.is_gguf() || !model.has(list)) {
      return (full_first ? layer : layer + 1) % model.count(period, usual_period) != 0;
    }
    std::istringstream types(model.word(list, ""));
    std::string found;
    for (size_t i = 0; i <= layer; ++i) {
      if (!std::getline(types, found, ',')) model.reject(list, "a type for each layer");
    }
    if (found != type && found != "full_attention") model.unsupported(list, found);
    return found == type;
  }
};

// The queries, keys and values of one layer, each [heads, head_dim].
struct Heads {
  Value queries;
  Value keys;
  Value values;
};

inline const Name kQueries{"attn_q", "self_attn.q_proj"};
inline const Name kKeys{"attn_k", "self_attn.k_proj"};
inline const Name kValues{"attn_v", "self_attn.v_proj"};
inline const Name kQueryNorm{"attn_q_norm", "self_attn.q_norm"};
inline const Name kKeyNorm{"attn_k_norm", "self_attn.k_norm"};

inline const Name kKvHeads{"attention.head_count_kv", "num_key_value_heads"};

// A GGUF may have a count for each layer, which is 0 where the layer has no attention.
inline Numbers read_kv_head_list(const Model& model) {
  return model.is_gguf() && model.has(kKvHeads) ? model.numbers(kKvHeads) : Numbers();
}

// Of the layers with attention, for a family whose GGUFs may have such a list.
inline size_t read_kv_heads(const Model& model) {
  const Numbers list = read_kv_head_list(model);
  if (list.size() < 2) {
    return model.count(kKvHeads, model.count({"attention.head_count", "num_attention_heads"}));
  }
  return model.count_for_layer(kKvHeads, std::ranges::max_element(list) - list.begin());
}

// The three modules of a gated feed-forward, in Hugging Face.
struct GatedNames {
  std::string gate = "gate_proj";
  std::string up = "up_proj";
  std::string down = "down_proj";
};

// What a family's Hugging Face config means by a setting that it leaves out.
struct DecoderDefaults {
  std::optional<size_t> heads;
  std::optional<size_t> kv_heads;
  std::optional<size_t> head_dim;
  std::optional<size_t> context;
  double epsilon = 1e-6;
  bool tied = false;
};

// Fails for an embedding model that sees its text both ways through a decoder's layers.
inline bool require_causal(const Model& model) {
  constexpr std::string_view kBothWays = "set for attention both ways";
  const Name causal{"attention.causal", "is_causal"};
  if (!model.without_notes().flag(causal, true)) model.unsupported(causal, kBothWays);
  // A flag, or a word for what is seen both ways.
  const Name reach{"", "use_bidirectional_attention"};
  if (model.is_word(reach) ? model.word(reach, "") != "vision" : model.flag(reach, false)) {
    model.unsupported(reach, kBothWays);
  }
  return true;
}

// The settings and the ends of a pre-norm decoder whose names follow Llama's.
struct Decoder {
  Model& model;
  DecoderDefaults usual;
  bool causal = require_causal(model);
  Scope root = find_root(
      model, "embed_tokens",
      {"model.", "model.language_model.", "language_model.model.", "model.text_model.", ""});
  size_t layers = model.count({"block_count", "num_hidden_layers"});
  size_t width = model.count({"embedding_length", "hidden_size"});
  size_t heads = model.count({"attention.head_count", "num_attention_heads"}, usual.heads);
  size_t kv_heads = model.count(kKvHeads, usual.kv_heads.value_or(heads));
  size_t head_dim =
      model.count({"attention.key_length", "head_dim"}, usual.head_dim.value_or(width / heads));
  size_t context = read_context(model, usual.context);
  double epsilon =
      model.number({"attention.layer_norm_rms_epsilon", "rms_norm_eps"}, usual.epsilon);
  std::string activation = read_activation(model, {"", "hidden_act"}, "silu");
  bool attention_bias = model.flag({"", "attention_bias"}, false);
  WeightOptions norm_weights;
  Name feed_forward_norm{"ffn_norm", "post_attention_layernorm"};
  GatedNames gated_names;
  double logit_scale = 1;
  Value table = root.table({"token_embd", "embed_tokens"}, width);

  Scope begin_layer(size_t index) const {
    model.begin_layer(index);
    return root / Name{text("blk.", index, "."), text("layers.", index, ".")};
  }

  Value rms_norm(const Scope& scope, const Name& module, const Value& x) const {
    return norm(x, {.epsilon = epsilon, .weight = scope.weight(module, {x.width()}, norm_weights)});
  }
  Value norm_before_attention(const Scope& layer, const Value& x) const {
    return rms_norm(layer, {"attn_norm", "input_layernorm"}, x);
  }
  Value norm_before_feed_forward(const Scope& layer, const Value& x) const {
    return rms_norm(layer, feed_forward_norm, x);
  }

  Value project_to_heads(const Scope& layer, const Name& module, const Value& x, size_t count,
                         const WeightOptions& options = {}) const {
    return reshape(layer.project(module, x, count * head_dim, {attention_bias, options}),
                   {count, head_dim});
  }
  Heads project_heads(const Scope& layer, const Value& x) const {
    return {project_to_heads(layer, kQueries, x, heads),
            project_to_heads(layer, kKeys, x, kv_heads),
            project_to_heads(layer, kValues, x, kv_heads)};
  }

  // For the families with `RopeOptions::gguf_permutes`.
  void note_adjacent_pairs(const Scope& layer) const {
    for (const Name& module : {kQueries, kKeys}) {
      model.note_order(layer.prefix + module, {.outer = 2, .inner = head_dim / 2});
    }
  }

  Heads norm_heads(const Scope& layer, const Heads& from) const {
    return {rms_norm(layer, kQueryNorm, from.queries), rms_norm(layer, kKeyNorm, from.keys),
            from.values};
  }

  Value project_attended(const Scope& layer, const Value& attended) const {
    return layer.project({"attn_output", "self_attn.o_proj"}, attended, width);
  }

  // `suffix` tells a GGUF's second feed-forward from its first.
  Value gated_projection(const Scope& scope, const Value& x, size_t hidden,
                         const std::string& suffix = "") const {
    // One name for the gate and up means one tensor, with the gate's rows first.
    const size_t period = gated_names.gate == gated_names.up ? 2 * hidden : 0;
    const auto widen = [&](const Name& module, size_t first) {
      return scope.project(module, x, hidden, {.weight = {.hf_part = {first, hidden, period}}});
    };
    const Value gate = widen({"ffn_gate" + suffix, gated_names.gate}, 0);
    const Value up = widen({"ffn_up" + suffix, gated_names.up}, hidden);
    return scope.project({"ffn_down" + suffix, gated_names.down}, unary(activation, gate) * up,
                         width);
  }
  Value feed_forward(const Scope& layer, const Value& x) const {
    return gated_projection(layer / Name{"", "mlp."}, x,
                            model.count({"feed_forward_length", "intermediate_size"}));
  }

  // The final norm and the logits, placed as one more layer.
  void finish(const Value& x, const Name& final_norm = {"output_norm", "norm"}) const {
    model.begin_layer(layers);
    declare_outputs(rms_norm(root, final_norm, x));
  }
  void declare_outputs(const Value& normed) const {
    Value logits =
        project_to_logits(logit_scale == 1 ? normed : normed * logit_scale, table, usual.tied);
    const double cap = model.number({"final_logit_softcapping", "final_logit_softcapping"}, 0);
    if (cap != 0) logits = unary("tanh", logits * (1 / cap)) * cap;
    model.declare({"hidden", normed});
    model.declare({"logits", logits});
    model.declare({"context_length", context});
    model.ignore_settings({{"", "hidden_act"}});  // unread if the family names its own activation
  }
};

// Rotates queries and keys, stores keys and values, and attends.
inline Value rotary_attention(const Heads& heads, const Rope& rope, size_t window = 0,
                              const AttentionOptions& options = {}) {
  const Value queries = rotate(heads.queries, rope);
  return attend(queries, remember(rotate(heads.keys, rope), heads.values, window), options);
}

// The window of a layer in a Hugging Face config with `use_sliding_window`, or 0.
inline size_t read_optional_window(const Model& model, size_t layer) {
  model.ignore_settings({{"", "max_window_layers"}, {"", "sliding_window"}, {"", "layer_types"}});
  if (!model.flag({"", "use_sliding_window"}, false)) return 0;
  const bool slides =
      model.has({"", "layer_types"})
          ? LayerPattern{}.includes(model, layer)
          : static_cast<double>(layer) >= model.number({"", "max_window_layers"}, 28);
  return slides ? model.count({"", "sliding_window"}, 0) : 0;
}

// For a family that has those settings, but no windows.
inline void refuse_optional_window(const Model& model) {
  model.refuse_if_set({"", "use_sliding_window"});
  read_optional_window(model, 0);
}

}  // namespace tensai
