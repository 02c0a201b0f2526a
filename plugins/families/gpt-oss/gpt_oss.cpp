// gpt-oss: experts with biases and a clamped gate, attention sinks, and a window on every other
// layer.
#include "tensai/experts.hpp"

namespace {

using namespace tensai;

// Hugging Face holds a stack in MXFP4 as [experts, outputs, inputs], and in floats transposed.
Value project_experts(const Experts& experts, const Scope& layer, const Name& module,
                      const Value& x, const Value& routes, size_t outputs, const Part& part = {}) {
  const Scope scope = layer / Name{module.gguf, "mlp.experts." + module.hf};
  const bool floats = layer.model.has_tensor({"", scope.prefix.hf});
  const Name name{scope.prefix.gguf + ".weight", scope.prefix.hf + (floats ? "" : "_blocks")};
  const Value stack = layer.model.weight(name, {experts.count, outputs, x.width()},
                                         {.hf_part = part, .hf_transposed = floats});
  const Value bias = scope.tensor({".bias", "_bias"}, {experts.count, outputs}, {.hf_part = part});
  return expert_linear(x, routes, stack, bias);
}

// gate * sigmoid(1.702 gate) * (up + 1), of clamped values. Hugging Face alternates their rows.
Value mix(const Experts& experts, const Scope& layer, const Value& x) {
  constexpr double kSlope = 1.702;
  const double limit = layer.model.number({"", "swiglu_limit"}, 7);
  const Value routes = experts.choose(layer, {"ffn_gate_inp", "mlp.router"}, x, true);
  const auto project = [&](const char* gguf, size_t first) {
    return project_experts(experts, layer, {gguf, "gate_up_proj"}, x, routes, experts.hidden,
                           {.first = first, .run = 1, .period = 2, .axis = 1});
  };
  const Value gate = project("ffn_gate_exps", 0);
  const Value up = project("ffn_up_exps", 1);
  const Value opened = unary("silu", affine(gate, {.high = limit, .scale = kSlope}));
  const Value gated =
      opened *
      affine(up, {.low = -limit, .high = limit, .scale = 1 / kSlope, .offset = 1 / kSlope});
  return expert_sum(
      project_experts(experts, layer, {"ffn_down_exps", "down_proj"}, gated, routes, x.width()),
      routes);
}

void describe(Model& model) {
  // OpenAI's own names for settings that are stated twice.
  model.ignore_settings({{"", "experts_per_token"}, {"", "initial_context_length"}});
  const Decoder decoder{.model = model,
                        .usual = {.head_dim = 64, .epsilon = 1e-5},
                        .attention_bias = model.flag({"", "attention_bias"}, true),
                        .feed_forward_norm = {"post_attention_norm", "post_attention_layernorm"}};
  const Experts experts{.decoder = decoder,
                        .renormalize = true,
                        .hidden = model.count({"expert_feed_forward_length", "intermediate_size"})};
  const size_t window = model.count({"attention.sliding_window", "sliding_window"}, 128);
  // The first GGUFs leave out that the ends of YaRN's ramp are not rounded.
  const Rope rope = read_rope(model, {.head_dim = decoder.head_dim,
                                      .default_base = 150000,
                                      .hf_needs_type = true,
                                      .yarn_truncates = !model.is_gguf()});

  Value x = embed(decoder.table);
  for (size_t index = 0; index < decoder.layers; ++index) {
    const Scope layer = decoder.begin_layer(index);
    const bool slides = LayerPattern{.usual_period = 2}.includes(model, index);
    const Value sinks = layer.tensor({"attn_sinks.weight", "self_attn.sinks"}, {decoder.heads});
    const Heads heads = decoder.project_heads(layer, decoder.norm_before_attention(layer, x));
    const Value attended = rotary_attention(heads, rope, slides ? window : 0, {.sinks = sinks});
    x = x + decoder.project_attended(layer, attended);
    x = x + mix(experts, layer, decoder.norm_before_feed_forward(layer, x));
  }
  decoder.finish(x);
}

}  // namespace

TENSAI_FAMILY(describe);
