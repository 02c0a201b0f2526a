// sentence-transformers' Dense modules: small layers that a text's pooled vector passes through.
#pragma once

#include <span>
#include <vector>

#include "host/core/checkpoint/checkpoint.hpp"

namespace tensai {

struct DenseLayer {
  std::vector<float> weight;  // [outputs, inputs]
  std::vector<float> bias;    // zeros if it has none
  bool has_tanh = false;

  size_t outputs() const { return bias.size(); }
  std::vector<float> operator()(std::span<const float> input) const;
};

// In order, the first of which takes `width` values. A GGUF has them as `dense_2` and onward.
std::vector<DenseLayer> read_dense_layers(const Checkpoint& checkpoint, size_t width);

}  // namespace tensai
