// Granite 3 and 4, dense or with experts: Llama's layout with four multipliers.
#include <ranges>

#include "tensai/experts.hpp"
#include "tensai/llama.hpp"

namespace {

using namespace tensai;

const Name kSharedSize{"expert_shared_feed_forward_length", "shared_intermediate_size"};
// The feed-forward that every token passes in Granite 4, with or without experts.
const Name kSharedScope{"", "shared_mlp."};
const GatedNames kSharedNames{"input_linear", "input_linear", "output_linear"};

// Granite 4's models have the hybrid's type and settings even if all their layers are attention.
void refuse_mamba_layers(const Model& model) {
  const Name positions{"rope.scaling.finetuned", "position_embedding_type"};
  if (model.is_gguf() && !model.flag(positions, true)) model.unsupported(positions, "false");
  for (const char* key :
       {"conv_kernel", "state_size", "group_count", "inner_size", "time_step_rank"}) {
    model.ignore_settings({{text("ssm.", key)}});
  }
  if (model.architecture() != "granitemoehybrid") return;
  const Name types{"", "layer_types"};
  for (const auto& part : std::views::split(model.word(types, "mamba"), ',')) {
    const std::string_view type(part);
    if (type != "attention" && type != "full_attention") model.unsupported(types, type);
  }
  if (const std::string kind = model.word(positions, "absent"); kind != "rope") {
    model.unsupported(positions, kind);
  }
  for (const char* key :
       {"chunk_size", "d_conv", "d_head", "d_state", "expand", "n_groups", "n_heads"}) {
    model.ignore_settings({{"", text("mamba_", key)}});
  }
  model.ignore_settings({{"", "time_step_limit"}, {"", "normalization_function"}});
}

Value mix_experts(const Decoder& decoder, size_t shared_size, const Scope& layer, const Value& x) {
  const Experts experts{.decoder = decoder,
                        .renormalize = true,
                        .hidden = layer.model.count({"feed_forward_length", "intermediate_size"}),
                        .names = {.router = "block_sparse_moe.router.layer",
                                  .prefix = "block_sparse_moe.",
                                  .gate_up_stack = "input_linear.weight",
                                  .down_stack = "output_linear.weight"}};
  if (shared_size == 0) return experts.mix(layer, x);
  const Value shared = decoder.gated_projection(layer / kSharedScope, x, shared_size, "_shexp");
  return experts.mix(layer, x) + shared;
}

void describe(Model& model) {
  refuse_mamba_layers(model);
  const size_t shared_size = model.count_or_zero(kSharedSize);
  const bool has_experts = model.count_or_zero({"expert_count", "num_local_experts"}) != 0;
  model.count_or_zero({"expert_used_count", "num_experts_per_tok"});  // stated even without them
  const Decoder decoder{.model = model,
                        .kv_heads = read_kv_heads(model),
                        .gated_names = shared_size != 0 ? kSharedNames : GatedNames{},
                        .logit_scale = 1 / model.number({"logit_scale", "logits_scaling"}, 1)};
  const double usual_scale = model.is_gguf() ? 1 / std::sqrt(decoder.head_dim) : 1;
  llama::Changes changes{
      .attention = {model.number({"attention.scale", "attention_multiplier"}, usual_scale)},
      .residual_scale = model.number({"residual_scale", "residual_multiplier"}, 1)};
  if (has_experts) {
    model.note_word("architecture", "granitemoe");
    changes.feed_forward = std::bind_front(mix_experts, std::cref(decoder), shared_size);
  } else if (shared_size != 0) {
    model.ignore_settings({{"feed_forward_length", "intermediate_size"}});
    model.note("feed_forward_length", shared_size);
    changes.feed_forward = [&](const Scope& layer, const Value& x) {
      return decoder.gated_projection(layer / kSharedScope, x, shared_size);
    };
  }
  const double scale = model.number({"embedding_scale", "embedding_multiplier"}, 1);
  decoder.finish(llama::layers(decoder, embed(decoder.table) * scale, changes));
}

}  // namespace

TENSAI_FAMILY(describe);
