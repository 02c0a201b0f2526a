#include "host/core/graph/media_rows.hpp"

#include <utility>

#include "host/core/support/fail.hpp"
#include "tensai/abi/pipeline.h"

namespace tensai {

void add_media_inputs(Graph& graph) {
  if (graph.inputs.contains(TENSAI_MEDIA_ROWS)) return;
  const auto embed = std::ranges::find_if(graph.nodes, [](const Node& node) {
    return traits_of(node).lookup && node.word("by", "token") == "token";
  });
  if (embed == graph.nodes.end()) fail("this model embeds no tokens, so it cannot take pictures");
  const auto add_value = [&](const Shape& shape) {
    return Operand{graph.value_count++, Kind::tokens, shape};
  };
  const Shape shape = embed->result.shape;
  const Operand embedded = add_value(shape);
  const Operand mixed = std::exchange(embed->result, embedded);
  const Operand media = graph.inputs[TENSAI_MEDIA_ROWS] = add_value(shape);
  const Operand is_media = graph.inputs[TENSAI_IS_MEDIA] = add_value({1});
  const Operand is_text = add_value({1});
  const Operand kept = add_value(shape);
  const uint32_t layer = embed->layer;
  const std::array nodes{
      Node{"affine",
           layer,
           {{"x", is_media}, {"scale", Numbers{-1}}, {"offset", Numbers{1}}},
           is_text},
      Node{"binary", layer, {{"function", "multiply"}, {"a", embedded}, {"b", is_text}}, kept},
      Node{"binary", layer, {{"function", "add"}, {"a", kept}, {"b", media}}, mixed}};
  graph.nodes.insert(embed + 1, nodes.begin(), nodes.end());
}

}  // namespace tensai
