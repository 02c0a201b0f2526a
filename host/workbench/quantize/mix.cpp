#include "host/workbench/quantize/mix.hpp"

#include <strings.h>

namespace tensai {
namespace {

// For rows that are no multiple of 256.
constexpr std::pair<std::string_view, std::string_view> kFallbacks[] = {
    {"Q2_K", "Q4_0"}, {"Q3_K", "Q4_0"},     {"Q4_K", "Q5_0"},  {"Q5_K", "Q5_1"},
    {"Q6_K", "Q8_0"}, {"IQ4_XS", "IQ4_NL"}, {"TQ1_0", "Q4_0"}, {"TQ2_0", "Q4_0"}};

enum class Role { kept, other, head, table, keys, values, attention_output, down };

// By a part of the name. The first that matches counts.
constexpr std::pair<std::string_view, Role> kRoles[] = {{"_norm.", Role::kept},
                                                        {"ffn_gate_inp.", Role::kept},
                                                        {"ssm_conv1d.", Role::kept},
                                                        {"shortconv.conv.", Role::kept},
                                                        {"position_embd.", Role::kept},
                                                        {"token_types.", Role::kept},
                                                        {"per_layer_model_proj.", Role::kept},
                                                        {"token_embd.", Role::table},
                                                        {"attn_k.", Role::keys},
                                                        {"attn_v.", Role::values},
                                                        {"attn_qkv", Role::values},
                                                        {"attn_output.", Role::attention_output},
                                                        {"ffn_down", Role::down}};

Role role_of(const SourceTensor& tensor) {
  const std::string& name = tensor.name();
  if (tensor.weight.row_count() == 1 || !name.ends_with(".weight")) return Role::kept;
  if (name == "output.weight") return Role::head;
  for (const auto& [part, role] : kRoles) {
    if (name.contains(part)) return role;
  }
  return Role::other;
}

// Where a tensor stands among its like.
struct Depth {
  size_t index;
  size_t count;

  bool in_first(size_t fraction) const { return index < count / fraction; }
  // The first and the last eighth, and every third between.
  bool is_favoured() const {
    return in_first(8) || index >= 7 * count / 8 || (index - count / 8) % 3 == 2;
  }
};

// Says that the mixes of these names use `encoding` for a role, where the condition holds.
struct Rule {
  Role role;
  std::vector<std::string_view> mixes;
  std::string_view encoding;
  bool condition = true;
};

class Chooser {
 public:
  Chooser(const SourceModel& model, const Mix& mix, bool has_importance)
      : mix_(mix), usual_(*find_encoding(mix.usual)), has_importance_(has_importance) {
    const auto count = [&](const char* key, size_t otherwise) -> size_t {
      return model.metadata.count(model.architecture + key).value_or(otherwise);
    };
    const size_t heads = count(".attention.head_count", 1);
    sharing_ = heads / std::max<size_t>(count(".attention.head_count_kv", heads), 1);
    layers_ = count(".block_count", 0);
    eight_experts_ = count(".expert_count", 0) == 8;
    tied_ = std::ranges::count(model.tensors, Role::head, role_of) == 0;
    values_.count = std::ranges::count(model.tensors, Role::values, role_of);
  }

  // Call it for the tensors in order.
  TypeChoice choose(const SourceTensor& tensor) {
    const Role role = role_of(tensor);
    const size_t width = tensor.weight.width();
    if (role == Role::kept) {
      const Encoding* kept = mix_.usual == "F32" ? &usual_ : tensor.weight.encoding;
      return {kept, kept};
    }
    if (!usual_.quantized()) return {&usual_, &usual_};
    std::string_view name = mix_.usual;
    if (role == Role::head || (role == Role::table && tied_)) {
      if (name != "Q8_0") name = "Q6_K";
    } else {
      name = for_body(role, {layer_of(tensor.name()).value_or(0), layers_});
    }
    if (role == Role::values) ++values_.index;

    const Encoding* wanted = find_encoding(name);
    const Encoding* encoding = wanted;
    for (const auto& [large, small] : kFallbacks) {
      if (large == name && width % wanted->block_size != 0) encoding = find_encoding(small);
    }
    return {width % encoding->block_size == 0 ? encoding : find_encoding("F16"), wanted};
  }

 private:
  std::string_view for_body(Role role, Depth layer) const {
    if (eight_experts_ && (role == Role::keys || role == Role::values)) return "Q8_0";
    std::string_view name = mix_.usual;
    for (const Rule& rule : rules(layer)) {
      if (rule.role == role && rule.condition && std::ranges::count(rule.mixes, mix_.name) != 0) {
        name = rule.encoding;
      }
    }
    // In models of 70B, eight heads share their values, which are small enough to keep better.
    const bool is_70b = layers_ == 80 && sharing_ > 1;
    return role == Role::values && is_70b && (name == "Q3_K" || name == "Q4_K") ? "Q5_K" : name;
  }

  // The last that applies counts.
  std::vector<Rule> rules(Depth layer) const {
    using enum Role;
    const bool early = layer.in_first(8);
    return {
        {table, {"TQ1_0", "TQ2_0"}, "Q4_K"},

        {values, {"Q2_K"}, sharing_ >= 4 ? "Q4_K" : "Q3_K"},
        {values, {"Q3_K_M"}, values_.index < 2 ? "Q5_K" : "Q4_K"},
        {values, {"Q3_K_L"}, "Q5_K"},
        {values, {"Q4_K_S"}, "Q5_K", values_.index < 4},
        {values, {"Q4_K_M", "Q5_K_M"}, "Q6_K", values_.is_favoured()},
        {values, {"IQ4_NL", "IQ4_XS"}, "Q5_K", sharing_ >= 4},

        {attention_output, {"Q2_K"}, "Q3_K"},
        {attention_output, {"Q3_K_M"}, "Q4_K"},
        {attention_output, {"Q3_K_L"}, "Q5_K", !eight_experts_},
        {attention_output,
         {"Q2_K", "Q3_K_S", "Q3_K_M", "Q4_K_S", "Q4_K_M", "IQ4_NL", "IQ4_XS"},
         "Q5_K",
         eight_experts_},

        {down, {"Q2_K"}, "Q3_K"},
        {down, {"Q3_K_M"}, layer.in_first(16) ? "Q5_K" : "Q4_K"},
        {down, {"Q3_K_L"}, "Q5_K"},
        {down, {"Q4_K_S"}, "Q5_K", early},
        {down, {"Q4_K_M", "Q5_K_M"}, "Q6_K", layer.is_favoured()},
        {down, {"IQ4_NL", "IQ4_XS"}, "Q5_K", early && !has_importance_},
        {down, {"Q4_0"}, "Q4_1", early && has_importance_},
        {down, {"Q5_0"}, "Q5_1", early && has_importance_},
    };
  }

  const Mix& mix_;
  const Encoding& usual_;
  bool has_importance_;
  size_t sharing_;  // query heads for each head of keys and values
  size_t layers_;
  bool eight_experts_;
  bool tied_;
  Depth values_{};
};

}  // namespace

const Mix* find_mix(std::string_view name) {
  for (const Mix& mix : kMixes) {
    // Q4_K stands for Q4_K_M.
    for (const char* suffix : {"", "_M"}) {
      const std::string whole = std::string(name) + suffix;
      if (strcasecmp(whole.c_str(), std::string(mix.name).c_str()) == 0) return &mix;
    }
  }
  return nullptr;
}

std::vector<std::string_view> mix_names() {
  std::vector<std::string_view> names(std::size(kMixes));
  std::ranges::transform(kMixes, names.begin(), &Mix::name);
  return names;
}

bool is_matrix_to_round(const SourceTensor& tensor) { return role_of(tensor) != Role::kept; }

std::vector<TypeChoice> choose_encodings(const SourceModel& model, const Mix& mix,
                                         bool has_importance) {
  Chooser chooser(model, mix, has_importance);
  std::vector<TypeChoice> choices;
  choices.reserve(model.tensors.size());
  for (const SourceTensor& tensor : model.tensors) choices.push_back(chooser.choose(tensor));
  return choices;
}

}  // namespace tensai
