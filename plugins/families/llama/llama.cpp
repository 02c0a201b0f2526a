// Llama 2 and 3, and the models with their layout: SmolLM2, Mistral, and Mixtral with its experts.
#include "tensai/llama.hpp"

#include "tensai/experts.hpp"

namespace {

using namespace tensai;

Experts read_experts(const Decoder& decoder) {
  const Model& model = decoder.model;
  model.ignore_settings({{"", "router_jitter_noise"}});  // of training
  Experts experts{.decoder = decoder,
                  .renormalize = true,
                  .hidden = model.count({"feed_forward_length", "intermediate_size"})};
  // transformers 5 can also save them under the usual names.
  if (!decoder.root.has({"", "layers.0." + experts.names.router})) {
    experts.names = {"block_sparse_moe.gate", "block_sparse_moe.experts.", {"w1", "w3", "w2"}};
  }
  return experts;
}

void describe(Model& model) {
  model.refuse_if_set({"", "rope_interleaved"});
  // Llama's configs may state a window that transformers does not use.
  model.ignore_settings({{"", "is_llama_config"}, {"", "max_window_layers"}, llama::kWindow});
  const bool is_mixtral =
      model.architecture() == "mixtral" || model.number({"expert_count"}, 0) != 0;
  const Decoder decoder{model, {.epsilon = is_mixtral ? 1e-5 : 1e-6}};
  const double base = model.architecture() == "mixtral" ? 1e6 : 1e4;
  llama::Changes changes{
      .rope = read_rope(
          model, {.head_dim = decoder.head_dim, .default_base = base, .gguf_permutes = true}),
      .has_windows = model.is_gguf() || model.architecture() != "llama"};
  if (is_mixtral) changes.feed_forward = std::bind_front(&Experts::mix, read_experts(decoder));
  decoder.finish(llama::layers(decoder, embed(decoder.table), changes));
}

}  // namespace

TENSAI_FAMILY(describe);
