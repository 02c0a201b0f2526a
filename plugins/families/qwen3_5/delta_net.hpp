// The recurrent layers of Qwen3-Next and Qwen3.5, which differ in how their projections are stored.
#pragma once

#include "tensai/blocks.hpp"

namespace qwen3_5 {

using namespace tensai;

inline bool is_next(const Model& model) { return model.architecture().ends_with("next"); }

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

// The projections of a layer's input. The first three have passed the convolution.
struct Projections {
  Value queries;
  Value keys;
  Value values;
  Value gate;
  Value beta;
  Value step;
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
  size_t key_size = key_heads * key_dim;
  size_t value_size = value_heads * value_dim;
  size_t channels = 2 * key_size + value_size;

  // Hugging Face keeps a key head's value heads together. A GGUF has each one's first, and so on.
  void note_tiled_heads(const Name& prefix) const {
    const auto tile = [&](const char* name, GgufOrder order) {
      order.outer = key_heads;
      order.inner = value_heads / key_heads;
      model.note_order(prefix + name, order);
    };
    for (const char* name : {"ssm_alpha", "ssm_beta", "ssm_a", "ssm_dt"}) tile(name, {});
    for (const char* name : {"attn_qkv", "ssm_conv1d"}) {
      tile(name, {.first = 2 * key_size, .run = value_dim});
    }
    tile("attn_gate", {.run = value_dim});
    tile("ssm_out", {.inputs = true, .run = value_dim});
  }

  // `part` tells which of the filter's channels x has.
  Value convolve(const Scope& scope, const Value& x, const Part& part = {}) const {
    const Value filter = scope.weight({"ssm_conv1d", "conv1d"}, {x.width(), taps}, {part, part});
    return unary(decoder.activation, causal_conv(x, filter));
  }

  Projections project_in_order(const Scope& scope, const Value& x) const {
    const auto wide =
        Pair{{"attn_qkv", "in_proj_qkv"}, {"attn_gate", "in_proj_z"}, "attn_qkv_gate"}.project(
            scope, x, {channels, value_size});
    const auto rates =
        Pair{{"ssm_beta", "in_proj_b"}, {"ssm_alpha", "in_proj_a"}, "ssm_beta_alpha"}.project(
            scope, x, {value_heads, value_heads});
    note_tiled_heads(scope.prefix);
    const Value mixed = convolve(scope, wide[0]);
    return {.queries = slice(mixed, 0, key_size),
            .keys = slice(mixed, key_size, key_size),
            .values = slice(mixed, 2 * key_size, value_size),
            .gate = wide[1],
            .beta = rates[0],
            .step = rates[1]};
  }

  // Qwen3-Next has all the rows of one key head together. GGUFs sort the wide projection's rows by
  // their use, except the first ones, which have it as `ssm_in`.
  Projections project_by_head(const Scope& scope, const Value& x) const {
    const bool is_sorted = !scope.has({"ssm_in"});
    size_t done = 0;
    const auto next = [&](const char* gguf, size_t size, const Part& sorted) {
      const Part by_head{done / key_heads, size / key_heads, (channels + value_size) / key_heads};
      done += size;
      return scope.project({is_sorted ? gguf : "ssm_in", "in_proj_qkvz"}, x, size,
                           {.weight = {is_sorted ? sorted : by_head, by_head}});
    };
    const Part queries{0, key_size, channels};
    const Part keys{key_size, key_size, channels};
    const Part values{2 * key_size, value_size, channels};
    const auto rate = [&](size_t half) {
      const size_t run = value_heads / key_heads;
      const Part part{half * run, run, 2 * run};
      return scope.project({"ssm_ba", "in_proj_ba"}, x, value_heads, {.weight = {part, part}});
    };
    Projections found{.queries = next("attn_qkv", key_size, queries),
                      .keys = next("attn_qkv", key_size, keys),
                      .values = next("attn_qkv", value_size, values),
                      .gate = next("attn_gate", value_size, {}),
                      .beta = rate(0),
                      .step = rate(1)};
    found.queries = convolve(scope, found.queries, queries);
    found.keys = convolve(scope, found.keys, keys);
    found.values = convolve(scope, found.values, values);
    return found;
  }

  Value operator()(const Scope& layer, const Value& x) const {
    const Scope scope = layer / Name{"", "linear_attn."};
    model.note("ssm.inner_size", value_size);
    const Projections in = is_next(model) ? project_by_head(scope, x) : project_in_order(scope, x);
    const auto unit_heads = [&](const Value& heads) {
      return norm(reshape(heads, {key_heads, key_dim}), {.kind = "l2", .epsilon = 1e-6});
    };
    const Value step_bias = scope.tensor({"ssm_dt.bias", "dt_bias"}, {value_heads});
    const Value decay =
        scope.tensor({"ssm_a", "A_log"}, {value_heads}, {.hf_function = "minus_exp"});
    const Value result = gated_delta(
        {.queries = unit_heads(in.queries) * (1 / std::sqrt(key_dim)),
         .keys = unit_heads(in.keys),
         .values = reshape(in.values, {value_heads, value_dim}),
         .log_decay = unary("softplus", in.step + step_bias) * decay,
         .beta = unary("sigmoid", in.beta),
         .tiled_heads = model.is_gguf() && model.flag({"ssm.v_head_reordered"}, !is_next(model))});

    // Unlike the family's other norms, this one is stored without its 1 taken off.
    const Value normed = norm(result, {.epsilon = decoder.epsilon,
                                       .weight = scope.weight({"ssm_norm", "norm"}, {value_dim})});
    return scope.project({"ssm_out", "out_proj"}, flatten(normed) * unary("silu", in.gate),
                         decoder.width);
  }
};

}  // namespace qwen3_5
