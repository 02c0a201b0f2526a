// Qwen3-Next, Qwen3.5 and their successors, dense or with experts: three layers in four keep a
// recurrent state under the gated delta rule, and the fourth has attention with a gated output.
#include "delta_net.hpp"
#include "tensai/experts.hpp"

namespace {

using namespace tensai;
using namespace qwen3_5;

const LayerPattern kRecurrent{.type = "linear_attention",
                              .gguf_list = "attention.recurrent_layers",
                              .period = {"full_attention_interval", "full_attention_interval"},
                              .usual_period = 4};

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
  const Model& model = decoder.model;
  if (!model.architecture().contains("moe") && !is_next(model))
    return decoder.feed_forward(layer, x);
  model.note_word("architecture", is_next(model) ? "qwen3next" : "qwen35moe");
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

// Ollama's GGUFs tell it by their count of KV heads.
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
  if (!is_next(model)) model.note_counts("rope.dimension_sections", sections);
  model.count(kRecurrent.period, kRecurrent.usual_period);
}

void refuse_other_variants(const Model& model) {
  refuse_dense_layers(model);
  model.refuse_if_set({"", "use_sliding_window"});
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
