// ModernBERT: a pre-norm encoder with RoPE, in which two layers in three see only their neighbours.
#include "tensai/blocks.hpp"

namespace {

using namespace tensai;

const LayerPattern kSliding{
    .period = {"attention.sliding_window_pattern", "global_attn_every_n_layers"},
    .usual_period = 3,
    .full_first = true};

struct Encoder {
  Model& model;
  Scope root = find_root(model, "embeddings.tok_embeddings", {"", "model."});
  size_t width = model.count({"embedding_length", "hidden_size"});
  size_t heads = model.count({"attention.head_count", "num_attention_heads"});
  size_t hidden = model.count({"feed_forward_length", "intermediate_size"});
  std::string activation =
      read_activation(model, {"hidden_activation", "hidden_activation"}, "gelu");
  // The converter files `norm_eps` as an RMS norm's.
  double epsilon = model.number({"attention.layer_norm_rms_epsilon", "norm_eps"},
                                model.number({"attention.layer_norm_epsilon"}, 1e-5));

  Value layer_norm(const Scope& scope, const Name& module, const Value& x) const {
    return scope.layer_norm(module, x, epsilon, model.flag({"", "norm_bias"}, false));
  }

  Value attention(const Scope& layer, const Value& x, const Rope& rope, size_t reach) const {
    auto parts = layer.project_fused({"attn_qkv", "attn.Wqkv"}, x, {width, width, width});
    for (Value& part : parts) part = reshape(part, {heads, width / heads});
    const Value queries = rotate(parts[0], rope);
    const Value attended = attend_both_ways(queries, rotate(parts[1], rope), parts[2], reach);
    return layer.project({"attn_output", "attn.Wo"}, attended, width);
  }

  Value feed_forward(const Scope& layer, const Value& x) const {
    const auto halves = layer.project_fused({"ffn_up", "mlp.Wi"}, x, {hidden, hidden});
    return layer.project({"ffn_down", "mlp.Wo"}, unary(activation, halves[0]) * halves[1], width);
  }

  // A cross-encoder's head, whose first row is the score. One that reads the mean of the rows
  // cannot be applied to each, so it is left out.
  void declare_scores(const Value& x) const {
    constexpr size_t kGgufFirstRow = 2;
    const Scope top{model};
    const Name classifier{"cls.output", "classifier"};
    const Name pooling{"classifier.pooling_type", "classifier_pooling"};
    const bool reads_first_row = model.is_gguf() ? model.count_or_zero(pooling) == kGgufFirstRow
                                                 : model.word(pooling, "cls") == "cls";
    if (reads_first_row) model.note(pooling.gguf, kGgufFirstRow);
    const Name activation_key{"classifier.activation", "classifier_activation"};
    model.ignore_gguf_tensors("cls.");
    model.ignore_settings({activation_key});
    if (!top.has(classifier) || !reads_first_row) return;
    const std::string function = read_activation(model, activation_key, "gelu");
    const Value head = layer_norm(top, {"cls.norm", "head.norm"},
                                  unary(function, top.project({"cls", "head.dense"}, x, width)));
    model.declare({"scores", top.project(classifier, head, top.rows(classifier, width),
                                         {true, {.least_bits = 16}})});
  }
};

void describe(Model& model) {
  model.refuse_if_set({"attention.causal", "is_causal"});
  // Of training, and BERT's settings, which transformers does not read for this family.
  for (const char* key : {"deterministic_flash_attn", "reference_compile", "repad_logits_with_grad",
                          "sparse_prediction", "sparse_pred_ignore_index", "layer_norm_eps",
                          "position_embedding_type"}) {
    model.ignore_settings({{"", key}});
  }
  const Encoder encoder{model};
  model.note("attention.layer_norm_epsilon", encoder.epsilon);
  for (const Name& scaling : {Name{"", "rope_scaling.rope_type"}, Name{"", "rope_scaling.type"}}) {
    if (model.has(scaling)) model.unsupported(scaling, model.word(scaling, ""));
  }
  const size_t layers = model.count({"block_count", "num_hidden_layers"});
  const Name window{"attention.sliding_window", "local_attention"};
  const size_t reach = model.count(window, 128) / 2;
  if (reach == 0) model.reject(window, "at least 2");
  const size_t head_dim = encoder.width / encoder.heads;
  const Rope full_rope = read_rope(model, {.head_dim = head_dim,
                                           .default_base = 160000,
                                           .layer_type = "full_attention",
                                           .older_base_key = "global_rope_theta"});
  const Rope sliding_rope = read_rope(model, {.head_dim = head_dim,
                                              .layer_type = "sliding_attention",
                                              .older_base_key = "local_rope_theta"});

  const Scope& root = encoder.root;
  Value x = embed(root.table({"token_embd", "embeddings.tok_embeddings"}, encoder.width));
  x = encoder.layer_norm(root, {"token_embd_norm", "embeddings.norm"}, x);
  for (size_t index = 0; index < layers; ++index) {
    model.begin_layer(index);
    const Scope layer = root / Name{text("blk.", index, "."), text("layers.", index, ".")};
    const bool slides = kSliding.includes(model, index);
    const Value normed = index == 0 ? x : encoder.layer_norm(layer, {"attn_norm", "attn_norm"}, x);
    x = x + encoder.attention(layer, normed, slides ? sliding_rope : full_rope, slides ? reach : 0);
    x = x + encoder.feed_forward(layer, encoder.layer_norm(layer, {"ffn_norm", "mlp_norm"}, x));
  }
  x = encoder.layer_norm(root, {"output_norm", "final_norm"}, x);
  model.declare({"hidden", x});
  encoder.declare_scores(x);
  model.declare({"context_length", model.count({"context_length", "max_position_embeddings"})});
}

}  // namespace

TENSAI_FAMILY(describe);
