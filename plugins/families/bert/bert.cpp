// BERT and RoBERTa: encoders with learned positions and a layer norm after each branch.
#include "tensai/blocks.hpp"

namespace {

using namespace tensai;

const ProjectionOptions kWithBias{.needs_bias = true};

// The first checkpoints call a norm's weight and bias gamma and beta.
Value layer_norm(const Scope& scope, const Name& module, const Value& x) {
  const double epsilon =
      scope.model.number({"attention.layer_norm_epsilon", "layer_norm_eps"}, 1e-12);
  if (!scope.model.has_tensor(scope.prefix + module + ".gamma")) {
    return scope.layer_norm(module, x, epsilon);
  }
  return norm(x, {.kind = "layer",
                  .epsilon = epsilon,
                  .weight = scope.tensor(module + ".gamma", {x.width()}),
                  .bias = scope.tensor(module + ".beta", {x.width()})});
}

Value attention(const Scope& layer, const Value& x, size_t heads) {
  const auto project = [&](const Name& module, const ProjectionOptions& options = kWithBias) {
    return reshape(layer.project(module, x, x.width(), options), {heads, x.width() / heads});
  };
  const Value queries = project({"attn_q", "attention.self.query"});
  const Value keys = project({"attn_k", "attention.self.key"});
  // Rounding this one matrix would make a third of the error in MiniLM's vectors.
  const Value values = project({"attn_v", "attention.self.value"}, {true, {.least_bits = 16}});
  return layer.project({"attn_output", "attention.output.dense"},
                       attend_both_ways(queries, keys, values), x.width(), kWithBias);
}

// A GGUF calls it BERT, and has BERT's layout.
bool is_roberta(const Model& model) { return model.architecture().ends_with("roberta"); }

// A cross-encoder's head, whose first row is the score. It needs the pooler, which the converter
// leaves out of many GGUFs.
void declare_scores(const Scope& root, const Value& x) {
  const Scope top{root.model};
  const bool roberta = is_roberta(root.model);
  const Name pooler{"cls", roberta ? "classifier.dense" : root.prefix.hf + "pooler.dense"};
  const Name classifier{"cls.output", roberta ? "classifier.out_proj" : "classifier"};
  const Name activation{"classifier.activation"};
  if (const std::string name = root.model.word(activation, "tanh"); name != "tanh") {
    root.model.unsupported(activation, name);
  }
  root.model.ignore_gguf_tensors("cls.");
  if (!top.has(pooler) || !top.has(classifier)) return;
  const Value pooled = unary("tanh", top.project(pooler, x, x.width(), kWithBias));
  root.model.declare({"scores", top.project(classifier, pooled, top.rows(classifier, x.width()),
                                            {true, {.least_bits = 16}})});
}

void describe(Model& model) {
  const Name positions_key{"", "position_embedding_type"};
  if (const std::string type = model.word(positions_key, "absolute"); type != "absolute") {
    model.unsupported(positions_key, type);
  }
  model.refuse_if_set({"attention.causal", "is_decoder"});
  model.refuse_if_set({"", "add_cross_attention"});
  // Google's training and sentence-transformers leave these, and transformers reads only the first.
  for (const char* key : {"type_vocab_size", "directionality", "pooler_type", "pooler_fc_size",
                          "pooler_num_attention_heads", "pooler_num_fc_layers",
                          "pooler_size_per_head", "sbert_ce_default_activation_function"}) {
    model.ignore_settings({{"", key}});
  }
  const size_t layers = model.count({"block_count", "num_hidden_layers"});
  const size_t width = model.count({"embedding_length", "hidden_size"});
  const size_t heads = model.count({"attention.head_count", "num_attention_heads"});
  const size_t hidden = model.count({"feed_forward_length", "intermediate_size"});
  const Name rows_key{"context_length", "max_position_embeddings"};
  const size_t rows = model.count(rows_key);
  // RoBERTa numbers its positions from after the padding token's id.
  const Name padding{"", "pad_token_id"};
  const size_t first_row =
      is_roberta(model) ? 1 + (model.has(padding) ? model.count_or_zero(padding) : 1) : 0;
  if (rows <= first_row) model.reject(rows_key, text("more than ", first_row));
  const size_t context = rows - first_row;
  model.note(rows_key.gguf, context);
  const std::string activation = read_activation(model, {"", "hidden_act"}, "gelu");

  const Scope root = find_root(model, "embeddings.word_embeddings", {"", "bert.", "roberta."});
  const Scope tables = root / Name{"", "embeddings."};
  Value x = embed(tables.table({"token_embd", "word_embeddings"}, width));
  x = x + embed_segments(tables.table({"token_types", "token_type_embeddings"}, width));
  x = x + embed_positions(tables.weight({"position_embd", "position_embeddings"}, {context, width},
                                        {.hf_part = {first_row, context, rows}}));
  x = layer_norm(tables, {"token_embd_norm", "LayerNorm"}, x);

  for (size_t index = 0; index < layers; ++index) {
    model.begin_layer(index);
    const Scope layer = root / Name{text("blk.", index, "."), text("encoder.layer.", index, ".")};
    x = layer_norm(layer, {"attn_output_norm", "attention.output.LayerNorm"},
                   x + attention(layer, x, heads));
    const Value up = layer.project({"ffn_up", "intermediate.dense"}, x, hidden, kWithBias);
    x = x + layer.project({"ffn_down", "output.dense"}, unary(activation, up), width, kWithBias);
    x = layer_norm(layer, {"layer_output_norm", "output.LayerNorm"}, x);
  }
  model.declare({"hidden", x});
  declare_scores(root, x);
  // The host applies a Dense module after pooling.
  model.ignore_gguf_tensors("dense_");
  model.ignore_settings({{"embedding_length_out"}, {"dense_2_feat_in"}, {"dense_2_feat_out"}});
  model.declare({"context_length", context});
}

}  // namespace

TENSAI_FAMILY(describe);
