// Reduces every way of stating a rotary embedding and its scaling to one table.
#pragma once

#include <numbers>

#include "tensai/ops.hpp"

namespace tensai {

struct RopeOptions {
  size_t head_dim;
  double default_base = 10000;
  // The converter reorders this family's Q and K rows, so that a GGUF's pairs are adjacent.
  bool gguf_permutes = false;
};

namespace detail {

// Moves each frequency towards `frequency / factor` by its `share`, clamped to [0, 1].
template <class Share>
void stretch(Rope& rope, double factor, Share share) {
  for (size_t i = 0; i < rope.frequencies.size(); ++i) {
    double& frequency = rope.frequencies[i];
    frequency = std::lerp(frequency, frequency / factor, std::clamp(share(i), 0.0, 1.0));
  }
}

inline void divide(Rope& rope, const Numbers& factors) {
  if (factors.size() != rope.frequencies.size()) {
    throw Error(
        text("expected ", rope.frequencies.size(), " RoPE factors, found ", factors.size()));
  }
  for (size_t i = 0; i < factors.size(); ++i) rope.frequencies[i] /= factors[i];
}

// The RoPE settings of one model.
struct RopeReader {
  const Model& model;
  Name section;
  double base;

  Name key(const char* gguf, const char* hf) const { return section + Name{gguf, hf}; }
  double factor() const { return model.number(key("factor", "factor")); }
  double original_length() const {
    const Name stated = key("original_context_length", "original_max_position_embeddings");
    return model.number(model.has(stated) ? stated
                                          : Name{"context_length", "max_position_embeddings"});
  }

  void llama3(Rope& rope) const {
    const double low = model.number(key("", "low_freq_factor"));
    const double high = model.number(key("", "high_freq_factor"));
    const double turns_per_radian = original_length() / (2 * std::numbers::pi);
    stretch(rope, factor(), [&](size_t i) {
      return (high - rope.frequencies[i] * turns_per_radian) / (high - low);
    });
  }

  void yarn(Rope& rope) const {
    for (const Name& variant : {key("yarn_log_multiplier", "mscale"), key("", "mscale_all_dim")}) {
      if (model.has(variant)) model.unsupported(variant, "set");
    }
    const auto pairs = static_cast<double>(rope.frequencies.size());
    const auto pair_making = [&](double turns) {
      return pairs * std::log(original_length() / (2 * std::numbers::pi * turns)) / std::log(base);
    };
    double low = pair_making(model.number(key("yarn_beta_fast", "beta_fast"), 32));
    double high = pair_making(model.number(key("yarn_beta_slow", "beta_slow"), 1));
    if (model.flag(key("", "truncate"), true)) {
      low = std::floor(low);
      high = std::ceil(high);
    }
    low = std::max(low, 0.0);
    high = std::min(high, 2 * pairs - 1);
    const double span = high == low ? 0.001 : high - low;
    stretch(rope, factor(), [&](size_t i) { return (static_cast<double>(i) - low) / span; });
    rope.magnitude = model.number(key("yarn_attn_factor", "attention_factor"),
                                  1 + 0.1 * std::log(std::max(factor(), 1.0)));
  }
};

}  // namespace detail

inline Rope read_rope(const Model& model, const RopeOptions& options) {
  // transformers 5 moved the base and the scaling into `rope_parameters`.
  const bool nested = model.has({"", "rope_parameters.rope_theta"});
  const std::string parameters = nested ? "rope_parameters." : "";
  const detail::RopeReader reader{
      model,
      {"rope.scaling.", nested ? parameters : "rope_scaling."},
      model.number({"rope.freq_base", parameters + "rope_theta"}, options.default_base)};

  const double share = model.number({"", parameters + "partial_rotary_factor"}, 1);
  const auto head_dim = static_cast<double>(options.head_dim);
  const double rotated = model.number({"rope.dimension_count"}, std::floor(head_dim * share));
  if (rotated < 2 || rotated > std::min(head_dim, 65536.0)) {
    throw Error(text("cannot rotate ", rotated, " of a head's ", head_dim, " values"));
  }
  Rope rope{.frequencies = Numbers(static_cast<size_t>(rotated / 2)),
            .adjacent_pairs = options.gguf_permutes && model.is_gguf()};
  for (size_t i = 0; i < rope.frequencies.size(); ++i) {
    rope.frequencies[i] = std::pow(reader.base, -2 * static_cast<double>(i) / rotated);
  }

  const Name factors{"rope_freqs.weight"};
  if (model.has_tensor(factors)) detail::divide(rope, model.read_tensor(factors));

  Name type_key = reader.key("type", "rope_type");
  if (!model.has(type_key)) type_key = reader.key("type", "type");
  const std::string type = model.word(type_key, "default");
  if (type == "linear") {
    detail::stretch(rope, reader.factor(), [](size_t) { return 1.0; });
  } else if (type == "llama3") {
    reader.llama3(rope);
  } else if (type == "yarn") {
    reader.yarn(rope);
  } else if (type != "default" && type != "none") {
    model.unsupported(type_key, type);
  }
  return rope;
}

}  // namespace tensai
