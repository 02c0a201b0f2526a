// Reduces every way of stating a rotary embedding and its scaling to one table.
#pragma once

#include <numbers>

#include "tensai/ops.hpp"

namespace tensai {

struct RopeOptions {
  size_t head_dim;
  double default_base = 10000;
  double default_share = 1;  // of a head that is rotated
  // The converter reorders this family's Q and K rows, so that a GGUF's pairs are adjacent.
  bool gguf_permutes = false;
  // The family's own default is a scaling, so a Hugging Face config must name its type.
  bool hf_needs_type = false;
  bool yarn_truncates = true;  // unless the model says
  // `mscale` and `mscale_all_dim` change only YaRN's magnitude. Elsewhere they are refused, since
  // DeepSeek also scales its attention by them.
  bool yarn_has_mscale = false;
  // Where there are two tables: "full_attention", or "sliding_attention", which only
  // `rope_parameters` can scale.
  std::string layer_type;
  std::string older_base_key = "rope_theta";  // in configs without `rope_parameters`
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

// The RoPE settings of one kind of layer.
struct RopeReader {
  const Model& noting;
  RopeOptions options;
  const Model model = noting.without_notes();  // since GGUFs state scalings in their own ways
  bool sliding = options.layer_type == "sliding_attention";
  std::string gguf_suffix = sliding ? "_swa" : "";
  // transformers 5 moved the base and the scaling here.
  std::string parameters =
      "rope_parameters." + (options.layer_type.empty() ? "" : options.layer_type + ".");
  bool older_scaling = !sliding && (model.has({"", "rope_scaling.rope_type"}) ||
                                    model.has({"", "rope_scaling.type"}));
  double base = model.number(parameter("rope.freq_base", "rope_theta", options.older_base_key),
                             options.default_base);

  Name parameter(const char* gguf, const char* hf, const std::string& older) const {
    model.ignore_settings({{"", older}});  // which the newer key overrides
    return {gguf + gguf_suffix, model.has({"", parameters + hf}) ? parameters + hf : older};
  }
  Name key(const char* gguf, const char* hf) const {
    return Name{"rope.scaling.", older_scaling ? "rope_scaling." : parameters} +
           Name{sliding ? "" : gguf, hf};
  }
  // The first GGUFs have another key for it.
  Name factor_key() const {
    const Name usual = key("factor", "factor");
    const Name oldest{sliding ? "" : "rope.scale_linear"};
    return model.has(oldest) && !model.has(usual) ? oldest : usual;
  }
  double factor() const { return model.number(factor_key()); }
  // Settings that only some scalings use, and that files state without those too.
  void ignore_idle_settings() const {
    const Name original = key("original_context_length", "original_max_position_embeddings");
    model.ignore_settings(
        {original, {"", "original_max_position_embeddings"}, key("finetuned", "finetuned")});
    // Configs that were saved for several versions of transformers have both sections.
    for (const char* name : {"rope_type", "type", "factor", "original_max_position_embeddings",
                             "low_freq_factor", "high_freq_factor", "beta_fast", "beta_slow"}) {
      if (older_scaling) model.ignore_settings({{"", parameters + name}});
    }
  }
  size_t full_length() const { return model.count({"context_length", "max_position_embeddings"}); }
  double original_length() const {
    const Name outer{"", "original_max_position_embeddings"};
    const Name stated = model.has(outer) ? outer : key("original_context_length", outer.hf.c_str());
    return static_cast<double>(model.has(stated) ? model.count(stated) : full_length());
  }
  double share() const {
    const Name stated = parameter("", "partial_rotary_factor", "partial_rotary_factor");
    return model.number({"", stated.hf}, options.default_share);
  }

  Rope plain(double share) const {
    const auto head_dim = static_cast<double>(options.head_dim);
    const double rotated =
        model.number({"rope.dimension_count" + gguf_suffix}, std::floor(head_dim * share));
    if (rotated < 2 || rotated > std::min(head_dim, 65536.0)) {
      throw Error(text("cannot rotate ", rotated, " of a head's ", head_dim, " values"));
    }
    Rope rope{.frequencies = Numbers(static_cast<size_t>(rotated / 2)),
              .adjacent_pairs = options.gguf_permutes && model.is_gguf()};
    for (size_t i = 0; i < rope.frequencies.size(); ++i) {
      rope.frequencies[i] = std::pow(base, -2 * static_cast<double>(i) / rotated);
    }
    noting.note("rope.freq_base" + gguf_suffix, base);
    noting.note("rope.dimension_count" + gguf_suffix, static_cast<size_t>(rotated));
    const Name factors{"rope_freqs.weight"};
    if (!sliding && model.has_tensor(factors)) divide(rope, model.read_tensor(factors));
    return rope;
  }

  // For the scalings that GGUFs state as a divisor for each frequency.
  void note_divisors(const Rope& rope, double share) const {
    constexpr double kStill = 1e30;
    Numbers divisors = plain(share).frequencies;
    for (size_t i = 0; i < divisors.size(); ++i) {
      divisors[i] = rope.frequencies[i] == 0 ? kStill : divisors[i] / rope.frequencies[i];
    }
    if (!sliding) noting.note_tensor("rope_freqs.weight", divisors);
  }
  void note_scaling(const std::string& type) const {
    noting.note_word(key("type", "").gguf, type);
    noting.note(key("factor", "").gguf, factor());
  }
  void note_original_length() const {
    noting.note(key("original_context_length", "").gguf, static_cast<size_t>(original_length()));
  }

  // The frequencies of a whole head, of which the slower ones stand still.
  Rope proportional() const {
    Rope rope = plain(1);
    const double turning = std::floor(share() * static_cast<double>(options.head_dim) / 2);
    const double slowing = model.number(key("", "factor"), 1);
    for (size_t i = 0; i < rope.frequencies.size(); ++i) {
      rope.frequencies[i] = static_cast<double>(i) < turning ? rope.frequencies[i] / slowing : 0;
    }
    note_divisors(rope, 1);
    return rope;
  }

  // LongRoPE goes by several type names, or none, so its factors identify it.
  bool is_long_rope() const {
    return model.has(key("", "long_factor")) || model.has_tensor({"rope_factors_long.weight"});
  }
  bool wants_long_factors() const {
    return static_cast<double>(model.requested_context()) > original_length();
  }
  void long_rope(Rope& rope) const {
    const auto factors = [&](const char* gguf, const char* hf) {
      Numbers values = model.is_gguf() ? model.read_tensor({gguf}) : model.numbers(key("", hf));
      noting.note_tensor(gguf, values);
      return values;
    };
    const Numbers for_long = factors("rope_factors_long.weight", "long_factor");
    const Numbers for_short = factors("rope_factors_short.weight", "short_factor");
    divide(rope, wants_long_factors() ? for_long : for_short);
    const double growth =
        model.number(key("", "factor"), static_cast<double>(full_length()) / original_length());
    rope.magnitude =
        model.number(key("attn_factor", "attention_factor"),
                     std::sqrt(1 + std::log(std::max(growth, 1.0)) / std::log(original_length())));
    noting.note(key("attn_factor", "").gguf, rope.magnitude);
    noting.note("context_length", full_length());
    note_original_length();
  }

  void llama3(Rope& rope) const {
    const double low = model.number(key("", "low_freq_factor"));
    const double high = model.number(key("", "high_freq_factor"));
    const double turns_per_radian = original_length() / (2 * std::numbers::pi);
    stretch(rope, factor(), [&](size_t i) {
      return (high - rope.frequencies[i] * turns_per_radian) / (high - low);
    });
    note_divisors(rope, share());
  }

  void yarn(Rope& rope) const {
    for (const Name& variant : {key("yarn_log_multiplier", "mscale"), key("", "mscale_all_dim")}) {
      if (model.has(variant) && !options.yarn_has_mscale) model.unsupported(variant, "set");
    }
    if (const Name mix = key("yarn_ext_factor", "extrapolation_factor");
        model.number(mix, 1) != 1) {
      model.unsupported(mix, "not 1");
    }
    const auto pairs = static_cast<double>(rope.frequencies.size());
    const auto pair_making = [&](double turns) {
      return pairs * std::log(original_length() / (2 * std::numbers::pi * turns)) / std::log(base);
    };
    // Readers have their own defaults, so only what is stated gets a note.
    const auto stated = [&](const Name& name, double otherwise) {
      return model.has(name) ? noting.number(name) : otherwise;
    };
    double low = pair_making(stated(key("yarn_beta_fast", "beta_fast"), 32));
    double high = pair_making(stated(key("yarn_beta_slow", "beta_slow"), 1));
    if (noting.flag(key("yarn_truncate", "truncate"), options.yarn_truncates)) {
      low = std::floor(low);
      high = std::ceil(high);
    }
    low = std::max(low, 0.0);
    high = std::min(high, 2 * pairs - 1);
    const double span = high == low ? 0.001 : high - low;
    stretch(rope, factor(), [&](size_t i) { return (static_cast<double>(i) - low) / span; });
    rope.magnitude = yarn_magnitude();
    note_scaling("yarn");
    note_original_length();
  }

  // A config's `attention_factor` replaces the usual magnitude, and its `attn_factor` multiplies
  // it.
  double yarn_magnitude() const {
    const auto grown = [&](double mscale) {
      return 1 + 0.1 * mscale * std::log(std::max(factor(), 1.0));
    };
    const Name divisor_key = key("yarn_log_multiplier", "mscale_all_dim");
    const double divisor = model.number(divisor_key, 0);
    if (model.has(divisor_key)) noting.note(divisor_key.gguf, divisor);
    const double mscale = model.number(key("", "mscale"), model.is_gguf() ? 1 : 0);
    const double usual = mscale != 0 && divisor != 0 ? grown(mscale) / grown(divisor) : grown(1);
    const Name replacement = key("yarn_attn_factor", "attention_factor");
    double magnitude = model.number(replacement, usual);
    // The converter files both under one key. The published multipliers cancel the usual magnitude.
    if (model.is_gguf() && std::abs(magnitude * usual - 1) < 1e-4) magnitude *= usual;
    magnitude *= model.number(key("", "attn_factor"), 1);
    if (model.has(replacement) || magnitude != grown(1) / grown(divisor)) {
      noting.note(replacement.gguf, magnitude);
    }
    return magnitude;
  }
};

}  // namespace detail

inline Rope read_rope(const Model& model, const RopeOptions& options) {
  const detail::RopeReader reader{model, options};
  Name type_key = reader.key("type", "type");
  model.ignore_settings({type_key});  // which `rope_type` overrides
  if (const Name newer = reader.key("type", "rope_type");
      model.has(newer) || !model.has(type_key)) {
    type_key = newer;
  }
  if (options.hf_needs_type && !model.is_gguf() && !model.has(type_key)) {
    model.reject(type_key, "stated");
  }
  reader.ignore_idle_settings();
  // In a GGUF, a factor without a type is linear.
  const bool has_factor = reader.model.number(reader.factor_key(), 0) != 0;
  const std::string type =
      model.word(type_key, has_factor && model.is_gguf() ? "linear" : "default");
  if (!model.has(type_key) && has_factor && !model.is_gguf() && !reader.is_long_rope()) {
    model.reject(type_key, "stated beside a factor");
  }
  if (type == "proportional") return reader.proportional();

  Rope rope = reader.plain(reader.share());
  if (type == "longrope" || reader.is_long_rope()) {
    reader.long_rope(rope);
    return rope;
  }
  if (type == "linear") {
    detail::stretch(rope, reader.factor(), [](size_t) { return 1.0; });
    reader.note_scaling(type);
  } else if (type == "llama3") {
    reader.llama3(rope);
  } else if (type == "yarn") {
    reader.yarn(rope);
  } else if (type != "default" && type != "none") {
    model.unsupported(type_key, type);
  }
  rope.magnitude *= reader.model.number(reader.key("attn_factor", ""), 1);
  return rope;
}

// LongRoPE's factors are fixed at load, and the short ones end at the original length.
inline size_t read_context(const Model& model, std::optional<size_t> usual = {}) {
  const detail::RopeReader reader{model, {}};
  if (reader.is_long_rope() && !reader.wants_long_factors()) {
    return static_cast<size_t>(reader.original_length());
  }
  return model.count({"context_length", "max_position_embeddings"}, usual);
}

}  // namespace tensai
