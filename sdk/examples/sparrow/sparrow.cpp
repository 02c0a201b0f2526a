// Sparrow is a made-up family that needs things the host lacks. Its layers are those of Apertus,
// with the xIELU activation. Its pre-tokenizer and markers are invented.
#include "tensai/blocks.hpp"
#include "tensai/extras.hpp"

namespace {

using namespace tensai;

Shape xielu_shape(const Node& call) {
  if (call.input("above").size() != 1 || call.input("below").size() != 1) {
    throw Error("xielu: above and below must be one number each");
  }
  return call.input("x").shape;
}

// A parabola above zero and an exponential below it, each with a learned factor, on a fixed slope.
void xielu(const OpRow& row) {
  constexpr float kSlope = 0.5;
  const auto softplus = [](float x) {
    return std::max(x, 0.0F) + std::log1p(std::exp(-std::abs(x)));
  };
  const float above = softplus(row["above"][0]);
  const float below = softplus(row["below"][0]) + kSlope;
  std::ranges::transform(row["x"], row.result().begin(), [&](float x) {
    return kSlope * x + (x > 0 ? above * x * x : below * (std::expm1(x) - x));
  });
}

const OwnOp kXielu{.name = "sparrow.xielu", .shape = xielu_shape, .kernel = xielu};

Value feed_forward(const Decoder& decoder, const Scope& layer, const Value& x) {
  const size_t hidden = decoder.model.count({"feed_forward_length", "intermediate_size"});
  const Value activated =
      kXielu(decoder.model, {{"x", layer.project({"ffn_up", "mlp.up_proj"}, x, hidden)},
                             {"above", layer.tensor({"xielu_above", "mlp.act_fn.alpha_p"}, {1})},
                             {"below", layer.tensor({"xielu_below", "mlp.act_fn.alpha_n"}, {1})}});
  return layer.project({"ffn_down", "mlp.down_proj"}, activated, decoder.width);
}

void describe(Model& model) {
  const Decoder decoder{.model = model, .activation = "xielu"};
  const Rope rope = read_rope(model, {.head_dim = decoder.head_dim});

  Value x = embed(decoder.table);
  for (size_t index = 0; index < decoder.layers; ++index) {
    const Scope layer = decoder.begin_layer(index);
    const Value normed = decoder.rms_norm(layer, {"attn_norm", "attention_layernorm"}, x);
    const Heads heads = decoder.norm_heads(layer, decoder.project_heads(layer, normed));
    x = x + decoder.project_attended(layer, rotary_attention(heads, rope));
    x = x + feed_forward(decoder, layer,
                         decoder.rms_norm(layer, {"ffn_norm", "feedforward_layernorm"}, x));
  }
  decoder.finish(x);
}

const FamilyExtras kExtras{
    .ops = {kXielu},
    // A word takes the space after it, not the one before.
    .text = {.pre_tokenizer = {.name = "sparrow", .pattern = R"(\p{L}+ ?|\p{N}{1,2}|\s+)"},
             .reasoning = {.opener = "<muse>", .closer = "</muse>"},
             .tool_calls = {.opener = "<act>", .closer = "</act>"}}};

}  // namespace

TENSAI_FAMILY_WITH(describe, kExtras);
