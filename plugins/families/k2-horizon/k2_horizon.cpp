// The dense K2 Horizon: Llama's layout, with the RMS taken over each of a row's equal groups.
#include "tensai/blocks.hpp"
#include "tensai/extras.hpp"

namespace {

using namespace tensai;

void refuse_other_variants(const Decoder& decoder) {
  const Model& model = decoder.model;
  model.refuse_if_set({"expert_count", "num_experts"});
  for (const char* of_experts :
       {"decoder_sparse_step", "mlp_only_layers", "moe_intermediate_size", "num_experts_per_tok",
        "norm_topk_prob", "router_score_func", "router_scaling_factor", "num_dense_layers"}) {
    model.ignore_settings({{"", of_experts}});
  }
  refuse_optional_window(model);
  if (const Name gate{"", "attention_gate_func"}; model.has(gate)) {
    model.unsupported(gate, model.word(gate, ""));
  }
  const Name rotated{"rope.dimension_count", "rope_head_dim"};
  if (model.count(rotated, decoder.head_dim) != decoder.head_dim) {
    model.unsupported(rotated, "less than a head");
  }
  if (model.flag({"", "query_key_norm"}, false) || decoder.begin_layer(0).has(kQueryNorm)) {
    throw Error("a K2 Horizon with norms on its queries and keys is not supported");
  }
}

void describe(Model& model) {
  const Decoder decoder{model};
  refuse_other_variants(decoder);
  const Rope rope = read_rope(model, {.head_dim = decoder.head_dim});
  const size_t groups = model.count({"attention.group_norm_groups", "layernorm_num_groups"}, 1);
  const auto group_norm = [&](const Scope& scope, const Name& module, const Value& x) {
    const Value normed =
        norm(reshape(x, {groups, decoder.width / groups}), {.epsilon = decoder.epsilon});
    return flatten(normed) * scope.weight(module, {decoder.width});
  };

  Value x = embed(decoder.table);
  for (size_t index = 0; index < decoder.layers; ++index) {
    const Scope layer = decoder.begin_layer(index);
    const Heads heads =
        decoder.project_heads(layer, group_norm(layer, {"attn_norm", "input_layernorm"}, x));
    x = x + decoder.project_attended(layer, rotary_attention(heads, rope));
    x = x + decoder.feed_forward(layer, group_norm(layer, decoder.feed_forward_norm, x));
  }
  model.begin_layer(decoder.layers);
  decoder.declare_outputs(group_norm(decoder.root, {"output_norm", "norm"}, x));
}

const FamilyExtras kExtras{.text = {.reasoning = {"<ifm|think>", "</ifm|think>"}}};

}  // namespace

TENSAI_FAMILY_WITH(describe, kExtras);
