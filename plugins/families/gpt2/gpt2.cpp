// GPT-2: learned positions, layer norm, one projection for queries, keys and values.
#include "tensai/blocks.hpp"

namespace {

using namespace tensai;

// Hugging Face stores these matrices as [inputs, outputs].
const ProjectionOptions kConv1d{.needs_bias = true, .weight = {.hf_transposed = true}};

Value attention(const Scope& layer, const Value& x, size_t heads, double scale) {
  const size_t width = x.width();
  const Value fused = layer.project({"attn_qkv", "attn.c_attn"}, x, 3 * width, kConv1d);
  const auto part = [&](size_t index) {
    return reshape(slice(fused, index * width, width), {heads, width / heads});
  };
  const Value queries = part(0);
  const Value keys = part(1);
  const Value attended = attend(queries, remember(keys, part(2)), {.scale = scale});
  return layer.project({"attn_output", "attn.c_proj"}, attended, width, kConv1d);
}

void describe(Model& model) {
  // Of heads for other tasks, and of how transformers computes the same thing.
  for (const char* key : {"summary_type", "summary_use_proj", "summary_activation", "n_special",
                          "predict_special_tokens", "n_ctx", "reorder_and_upcast_attn"}) {
    model.ignore_settings({{"", key}});
  }
  model.refuse_if_set({"", "add_cross_attention"});
  const size_t layers = model.count({"block_count", "n_layer"});
  const size_t width = model.count({"embedding_length", "n_embd"});
  const size_t heads = model.count({"attention.head_count", "n_head"});
  const size_t hidden = model.count({"feed_forward_length", "n_inner"}, 4 * width);
  const size_t context = model.count({"context_length", "n_positions"});
  const double epsilon = model.number({"attention.layer_norm_epsilon", "layer_norm_epsilon"}, 1e-5);
  const std::string activation = read_activation(model, {"", "activation_function"}, "gelu_new");
  const size_t head_dim = width / heads;
  const double scale = model.flag({"", "scale_attn_weights"}, true) ? 1 / std::sqrt(head_dim) : 1;
  const bool scale_by_depth = model.flag({"", "scale_attn_by_inverse_layer_idx"}, false);

  // The first checkpoints were saved without the language model's wrapper.
  const Scope root = find_root(model, "wte", {"transformer.", ""});
  const Value table = root.table({"token_embd", "wte"}, width);
  Value x = embed(table);
  x = x + embed_positions(root.weight({"position_embd", "wpe"}, {context, width}));

  for (size_t index = 0; index < layers; ++index) {
    model.begin_layer(index);
    const Scope layer = root / Name{text("blk.", index, "."), text("h.", index, ".")};
    const double depth = scale_by_depth ? static_cast<double>(index + 1) : 1;
    x = x +
        attention(layer, layer.layer_norm({"attn_norm", "ln_1"}, x, epsilon), heads, scale / depth);
    const Value normed = layer.layer_norm({"ffn_norm", "ln_2"}, x, epsilon);
    const Value up = layer.project({"ffn_up", "mlp.c_fc"}, normed, hidden, kConv1d);
    x = x + layer.project({"ffn_down", "mlp.c_proj"}, unary(activation, up), width, kConv1d);
  }

  model.begin_layer(layers);
  const Value normed = root.layer_norm({"output_norm", "ln_f"}, x, epsilon);
  model.declare({"hidden", normed});
  model.declare({"logits", project_to_logits(normed, table, true)});
  model.declare({"context_length", context});
}

}  // namespace

TENSAI_FAMILY(describe);
