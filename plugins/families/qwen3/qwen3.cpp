// Qwen3: each query and key head is normalized before it is rotated.
#include "tensai/blocks.hpp"
#include "tensai/rope.hpp"

namespace {

using namespace tensai;

// A reranker's GGUF has the rows of "yes" and "no" as its head, and the score is their log-odds.
void declare_scores(const Value& normed) {
  Model& model = *normed.model;
  const Name labels{"classifier.output_labels"};
  if (const std::string names = model.word(labels, ""); names != "yes,no") {
    model.unsupported(labels, "[" + names + "]");
  }
  const Value both = Scope{model}.project({"cls.output"}, normed, 2, {false, {.least_bits = 16}});
  const Value no = slice(both, 1, 1) * -1;
  model.declare({"scores", slice(both, 0, 1) + no});
}

// Rerankers' GGUFs and the largest embedding model have no way to make logits.
void finish(const Decoder& decoder, const Value& x) {
  Model& model = decoder.model;
  const bool ranks = model.has_tensor({"cls.output.weight"});
  const bool has_head = model.is_gguf() || model.flag({"", "tie_word_embeddings"}, false) ||
                        !decoder.root.prefix.hf.empty() || model.has_tensor({"", "lm_head.weight"});
  if (has_head && !ranks) return decoder.finish(x);
  model.begin_layer(decoder.layers);
  const Value normed = decoder.rms_norm(decoder.root, {"output_norm", "norm"}, x);
  model.declare({"hidden", normed});
  model.declare({"context_length", decoder.context});
  if (ranks) declare_scores(normed);
}

void describe(Model& model) {
  const Decoder decoder{model, {.head_dim = 128}};
  const Rope rope = read_rope(model, {.head_dim = decoder.head_dim});

  Value x = embed(decoder.table);
  for (size_t index = 0; index < decoder.layers; ++index) {
    const Scope layer = decoder.begin_layer(index);
    Heads heads = decoder.project_heads(layer, decoder.norm_before_attention(layer, x));
    heads = decoder.norm_heads(layer, heads);
    const Value attended = rotary_attention(heads, rope, read_optional_window(model, index));
    x = x + decoder.project_attended(layer, attended);
    x = x + decoder.feed_forward(layer, decoder.norm_before_feed_forward(layer, x));
  }
  finish(decoder, x);
}

}  // namespace

TENSAI_FAMILY(describe);
