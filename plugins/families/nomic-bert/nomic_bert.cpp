// Nomic BERT: a post-norm encoder with RoPE and a gated feed-forward.
#include "tensai/blocks.hpp"

namespace {

using namespace tensai;

// Nomic's own code has GPT-2's names for the settings, and transformers has BERT's. Published
// configs have the first or both.
Name either(const Model& model, const Name& key, const std::string& older) {
  model.ignore_settings({{"", older}});
  return model.has(key) ? key : Name{key.gguf, older};
}

// Beyond the trained length, some members stretch RoPE by the length of each text.
size_t read_trained_context(const Model& model) {
  const Name stated = either(model, {"context_length", "max_position_embeddings"}, "n_positions");
  const size_t context = model.count(stated, 2048);
  const size_t trained = model.count({"", "max_trained_positions"}, 2048);
  model.ignore_settings({{"", "rotary_scaling_factor"}});
  return model.is_gguf() ? context : std::min(context, trained);
}

void check_variant(const Model& model) {
  model.refuse_if_set({"attention.causal", "causal"});
  const Name gating{"", "activation_function"};
  if (const std::string name = model.word(gating, "swiglu"); name != "swiglu") {
    model.unsupported(gating, name);
  }
  for (const char* key : {"prenorm", "parallel_block", "use_rms_norm", "rotary_emb_interleaved"}) {
    model.refuse_if_set({"", key});
  }
  for (const char* key : {"rotary_emb_fraction", "scale_attn_weights"}) {
    if (model.number({"", key}, 1) != 1) model.unsupported({"", key}, "not 1");
  }
  // These choose kernels or heads for training, or are idle beside the settings above.
  for (const char* key :
       {"type_vocab_size", "pad_vocab_size_multiple", "dense_seq_output", "fused_bias_fc",
        "use_flash_attn", "use_xentropy", "reorder_and_upcast_attn", "parallel_block_tied_norm",
        "summary_type", "summary_use_proj", "summary_activation"}) {
    model.ignore_settings({{"", key}});
  }
  model.refuse_if_set({"", "scale_attn_by_inverse_layer_idx"});
  model.ignore_settings({{"attention.layer_norm_rms_epsilon"}});  // the converter's second copy
}

void describe(Model& model) {
  check_variant(model);
  const auto count = [&](const Name& key, const char* older) {
    return model.count(either(model, key, older));
  };
  const size_t layers = count({"block_count", "num_hidden_layers"}, "n_layer");
  const size_t width = count({"embedding_length", "hidden_size"}, "n_embd");
  const size_t heads = count({"attention.head_count", "num_attention_heads"}, "n_head");
  const size_t hidden = count({"feed_forward_length", "intermediate_size"}, "n_inner");
  const size_t head_dim = model.count({"attention.key_length", "head_dim"}, width / heads);
  const double epsilon = model.number(
      either(model, {"attention.layer_norm_epsilon", "layer_norm_eps"}, "layer_norm_epsilon"),
      1e-12);
  const std::string activation = read_activation(model, {"", "hidden_act"}, "silu");
  const Rope rope = read_rope(
      model, {.head_dim = head_dim, .default_base = 1000, .older_base_key = "rotary_emb_base"});
  const size_t context = read_trained_context(model);
  model.note("context_length", context);

  const Scope root = find_root(model, "embeddings.word_embeddings", {"", "bert.", "nomic_bert."});
  Value x = embed(root.table({"token_embd", "embeddings.word_embeddings"}, width));
  x = x + embed_segments(root.table({"token_types", "embeddings.token_type_embeddings"}, width));
  x = root.layer_norm({"token_embd_norm", "emb_ln"}, x, epsilon);

  for (size_t index = 0; index < layers; ++index) {
    model.begin_layer(index);
    const Scope layer = root / Name{text("blk.", index, "."), text("encoder.layers.", index, ".")};
    auto parts = layer.project_fused({"attn_qkv", "attn.Wqkv"}, x, Shape(3, heads * head_dim));
    for (Value& part : parts) part = reshape(part, {heads, head_dim});
    const Value queries = rotate(parts[0], rope);
    const Value attended = attend_both_ways(queries, rotate(parts[1], rope), parts[2]);
    x = x + layer.project({"attn_output", "attn.out_proj"}, attended, width);
    x = layer.layer_norm({"attn_output_norm", "norm1"}, x, epsilon);
    const Value gate = layer.project({"ffn_gate", "mlp.fc12"}, x, hidden);
    const Value up = layer.project({"ffn_up", "mlp.fc11"}, x, hidden);
    x = x + layer.project({"ffn_down", "mlp.fc2"}, unary(activation, gate) * up, width);
    x = layer.layer_norm({"layer_output_norm", "norm2"}, x, epsilon);
  }
  model.declare({"hidden", x});
  model.declare({"context_length", context});
}

}  // namespace

TENSAI_FAMILY(describe);
