// Qwen3.5 and its successors, dense or with experts: three layers in four keep a recurrent state
// under the gated delta rule, and the fourth has attention with a gate on its output.
#include "tensai/experts.hpp"

namespace {

using namespace tensai;

const LayerPattern kRecurrent{.type = "linear_attention",
                              .gguf_list = "attention.recurrent_layers",
                              .period = {"full_attention_interval", "full_attention_interval"},
                              .usual_period = 4};

// Two projections of x, which newer GGUFs hold in one tensor.
struct Pair {
  Name first;
  Name second;
  std::string gguf_fused;

  std::vector<Value> project(const Scope& scope, const Value& x, const Shape& sizes) const {
    if (!scope.has({gguf_fused}))
      return {scope.project(first, x, sizes[0]), scope.project(second, x, sizes[1])};
    note_part(scope, first, 0);
    note_part(scope, second, sizes[0]);
    return scope.project_fused({gguf_fused}, x, sizes);
  }

  // Adapters name the two apart.
  void note_part(const Scope& scope, const Name& part, size_t first_row) const {
    const Name whole = scope.prefix + part;
    scope.model.add("gguf_fused", {{"name", scope.prefix.gguf + gguf_fused},
                                   {"first", first_row},
                                   {"gguf", whole.gguf},
                                   {"hf", whole.hf}});
  }
};

struct DeltaNet {
  const Decoder& decoder;
  Model& model = decoder.model;
  size_t taps = model.count({"ssm.conv_kernel", "linear_conv_kernel_dim"}, 4);
  size_t key_heads = model.count({"ssm.group_count", "linear_num_key_heads"}, 16);
  size_t key_dim = model.count({"ssm.state_size", "linear_key_head_dim"}, 128);
  size_t value_heads = model.count({"ssm.time_step_rank", "linear_num_value_heads"}, 32);
  size_t value_dim = model.is_gguf() ? model.count({"ssm.inner_size"}) / value_heads
                                     : model.count({"", "linear_value_head_dim"}, 128);

  // Hugging Face keeps a key head's value heads together. A GGUF has each one's first, and so on.
  void note_tiled_heads(const Name& prefix) const {
    const auto tile = [&](const char* name, GgufOrder order) {
      order.outer = key_heads;
      order.inner = value_heads / key_heads;
      model.note_order(prefix + name, order);
    };
    for (const char* name : {"ssm_alpha", "ssm_beta", "ssm_a", "ssm_dt"}) tile(name, {});
    for (const char* name : {"attn_qkv", "ssm_conv1d"}) {
      tile(name, {.first = 2 * key_heads * key_dim, .run = value_dim});
    }
    tile("attn_gate", {.run = value_dim});
    tile("ssm_out", {.inputs = true, .run = value_dim});
    model.note("ssm.inner_size", value_heads * value_dim);
  }

  Value operator()(const Scope& layer, const Value& x) const {
    const Scope scope = layer / Name{"", "linear_attn."};
    const size_t key_size = key_heads * key_dim;
    const size_t value_size = value_heads * value_dim;
    const size_t channels = 2 * key_size + value_size;
    const auto wide =
        Pair{{"attn_qkv", "in_proj_qkv"}, {"attn_gate", "in_proj_z"}, "attn_qkv_gate"}.project(
            scope, x, {channels, value_size});
    const auto rates =
        Pair{{"ssm_beta", "in_proj_b"}, {"ssm_alpha", "in_proj_a"}, "ssm_beta_alpha"}.project(
            scope, x, {value_heads, value_heads});

    note_tiled_heads(scope.prefix);
    const Value filter = scope.weight({"ssm_conv1d", "conv1d"}, {channels, taps});
    const Value mixed = unary(decoder.activation, causal_conv(wide[0], filter));
    const auto unit_heads = [&](size_t first) {
      return norm(reshape(slice(mixed, first, key_size), {key_heads, key_dim}),
                  {.kind = "l2", .epsilon = 1e-6});
    };
    const Value step_bias = scope.tensor({"ssm_dt.bias", "dt_bias"}, {value_heads});
    const Value decay =
        scope.tensor({"ssm_a", "A_log"}, {value_heads}, {.hf_function = "minus_exp"});
    const Value result = gated_delta(
        {.queries = unit_heads(0) * (1 / std::sqrt(key_dim)),
         .keys = unit_heads(key_size),
         .values = reshape(slice(mixed, 2 * key_size, value_size), {value_heads, value_dim}),
         .log_decay = unary("softplus", rates[1] + step_bias) * decay,
         .beta = unary("sigmoid", rates[0]),
         .tiled_heads = model.is_gguf() && model.flag({"ssm.v_head_reordered"}, true)});

    // Unlike the family's other norms, this one is stored without its 1 taken off.
    const Value normed = norm(result, {.epsilon = decoder.epsilon,
                                       .weight = scope.weight({"ssm_norm", "norm"}, {value_dim})});
    return scope.project({"ssm_out", "out_proj"}, flatten(normed) * unary("silu", wide[1]),
                         decoder.width);
  }
};

// In the query projection, each head's rows are followed by those of its gate.
Value gated_attention(const Decoder& decoder, const Scope& layer, const Value& x,
                      const Rope& rope) {
  const auto half = [&](size_t first) {
    const Part part{.first = first, .run = decoder.head_dim, .period = 2 * decoder.head_dim};
    return decoder.project_to_heads(layer, kQueries, x, decoder.heads, {part, part});
  };
  const Value gate = flatten(half(decoder.head_dim));
  const Heads heads{half(0), decoder.project_to_heads(layer, kKeys, x, decoder.kv_heads),
                    decoder.project_to_heads(layer, kValues, x, decoder.kv_heads)};
  const Value attended = rotary_attention(decoder.norm_heads(layer, heads), rope);
  return decoder.project_attended(layer, attended * unary("sigmoid", gate));
}

Value feed_forward(const Decoder& decoder, const Scope& layer, const Value& x) {
  if (!decoder.model.architecture().contains("moe")) return decoder.feed_forward(layer, x);
  decoder.model.note_word("architecture", "qwen35moe");
  const Experts experts{.decoder = decoder, .renormalize = true};
  return experts.mix_with_shared(layer, x);
}

// A GGUF also counts the layers that draft further tokens, which are not run.
size_t read_layers(Model& model) {
  const Name key{"block_count", "num_hidden_layers"};
  const size_t drafting = model.count_or_zero({"nextn_predict_layers"});
  if (drafting >= model.count(key)) model.reject(key, "more than nextn_predict_layers");
  const size_t layers = model.count(key) - drafting;
  for (size_t index = layers; index < layers + drafting; ++index) {
    const std::string prefix = text("blk.", index, ".");
    if (!model.has_tensor({prefix + "attn_norm.weight"})) break;
    model.ignore_gguf_tensors(prefix);
  }
  return layers;
}

// Ollama's GGUFs have a count for each layer, which is 0 where the layer is recurrent.
const Name kKvHeads{"attention.head_count_kv", "num_key_value_heads"};

Numbers read_kv_head_list(const Model& model) {
  return model.is_gguf() && model.has(kKvHeads) ? model.numbers(kKvHeads) : Numbers();
}

size_t read_kv_heads(const Model& model) {
  const Numbers list = read_kv_head_list(model);
  if (list.size() < 2) {
    return model.count(kKvHeads, model.count({"attention.head_count", "num_attention_heads"}));
  }
  return model.count_for_layer(kKvHeads, std::ranges::max_element(list) - list.begin());
}

bool is_recurrent(const Model& model, size_t layer) {
  const Numbers list = read_kv_head_list(model);
  const bool usual = kRecurrent.includes(model, layer);
  return list.size() > std::max<size_t>(layer, 1) ? list[layer] == 0 : usual;
}

// Settings that only other readers of a GGUF need.
void note_unused_settings(const Model& model) {
  const Name key{"", "rope_parameters.mrope_section"};
  Numbers sections = model.has(key) ? model.numbers(key) : Numbers{11, 11, 10};
  sections.resize(4);
  model.note_counts("rope.dimension_sections", sections);
  model.count(kRecurrent.period, kRecurrent.usual_period);
}

void refuse_other_variants(const Model& model) {
  refuse_dense_layers(model);
  for (const Name& key : {Name{"", "attn_output_gate"}, Name{"", "norm_topk_prob"}}) {
    if (!model.flag(key, true)) model.unsupported(key, "false");
  }
  const Name gate{"", "output_gate_type"};
  if (read_activation(model, gate, "silu") != "silu") model.unsupported(gate, model.word(gate, ""));
}

void describe(Model& model) {
  refuse_other_variants(model);
  note_unused_settings(model);
  const Decoder decoder{.model = model,
                        .usual = {.head_dim = 256},
                        .layers = read_layers(model),
                        .kv_heads = read_kv_heads(model),
                        .norm_weights = {.hf_function = "one_plus"},
                        .feed_forward_norm = {"post_attention_norm", "post_attention_layernorm"}};
  const DeltaNet delta_net{decoder};
  // Text has the same position on all three axes of the multimodal RoPE, which makes it plain.
  model.ignore_settings({{"rope.dimension_sections", "rope_parameters.mrope_interleaved"},
                         {"expert_weights_norm", "language_model_only"}});
  const Rope rope = read_rope(model, {.head_dim = decoder.head_dim, .default_share = 0.25});

  Value x = embed(decoder.table);
  for (size_t index = 0; index < decoder.layers; ++index) {
    const Scope layer = decoder.begin_layer(index);
    const Value normed = decoder.norm_before_attention(layer, x);
    const bool recurrent = is_recurrent(model, index);
    model.note_for_layer(kRecurrent.gguf_list, recurrent);
    x = x + (recurrent ? delta_net(layer, normed) : gated_attention(decoder, layer, normed, rope));
    x = x + feed_forward(decoder, layer, decoder.norm_before_feed_forward(layer, x));
  }
  decoder.finish(x);
}

}  // namespace

TENSAI_FAMILY(describe);
