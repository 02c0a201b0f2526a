// The text models of Mistral Small 3, Ministral 3 and Devstral 2: Llama's layout, with queries that
// the last two scale up as the position grows.
#include "tensai/constants.hpp"
#include "tensai/llama.hpp"

namespace {

using namespace tensai;

Name rope_key(const Model& model, const char* gguf, const std::string& hf) {
  const std::string older = "rope_scaling." + hf;
  return {gguf, model.has({"", older}) ? older : "rope_parameters." + hf};
}

// 1 + beta ln(1 + floor(position / length)), as a sum of the steps that lie within the context.
Value query_scale(const Decoder& decoder, const Value& embedded) {
  constexpr size_t kMostSteps = 1024;
  const Model& model = decoder.model;
  const Name beta_key = rope_key(model, "attention.temperature_scale", "llama_4_scaling_beta");
  const double beta = model.number(beta_key, 0);
  if (model.has(beta_key)) model.note(beta_key.gguf, beta);
  if (beta == 0) return {};
  const Name length_key =
      rope_key(model, "rope.scaling.original_context_length", "original_max_position_embeddings");
  const size_t length = model.count(length_key);
  const size_t steps = (std::max(decoder.context, model.requested_context()) - 1) / length;
  if (steps > kMostSteps) model.reject(length_key, "at least 1/1024 of the context");
  if (steps == 0) return {};

  const Value place = position(embedded);
  Value scale = affine(place, {.scale = 0, .offset = 1});
  for (size_t step = 1; step <= steps; ++step) {
    const auto before = static_cast<double>(step * length - 1);
    const Value reached = affine(place, {.low = before, .high = before + 1, .offset = -before});
    scale = scale + reached * (beta * std::log1p(1 / static_cast<double>(step)));
  }
  return scale;
}

void describe(Model& model) {
  const Name type_key{"", "model_type"};
  const std::string type = model.word(type_key, "mistral");
  if (type != "mistral" && type != "ministral3") model.unsupported(type_key, type);
  model.ignore_settings({{"", "projector_hidden_act"},
                         {"", "spatial_merge_size"},
                         {"", "rope_parameters.max_position_embeddings"}});
  const bool is_ministral = type == "ministral3";
  const Decoder decoder{
      model, {.epsilon = is_ministral ? 1e-5 : 1e-6, .tied = model.architecture() == "mistral3"}};
  const Rope rope = read_rope(model, {.head_dim = decoder.head_dim,
                                      .gguf_permutes = true,
                                      .hf_needs_type = is_ministral,
                                      .yarn_has_mscale = true});
  const Value x = embed(decoder.table);
  const Value scale = is_ministral || model.is_gguf() ? query_scale(decoder, x) : Value{};
  decoder.finish(
      llama::layers(decoder, x, {.rope = rope, .has_windows = true, .query_scale = scale}));
}

}  // namespace

TENSAI_FAMILY(describe);
