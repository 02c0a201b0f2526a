// A model as a GGUF would hold it, whichever container it is read from.
#pragma once

#include "host/core/graph/gguf_order.hpp"
#include "host/core/graph/weight.hpp"
#include "host/workbench/quantize/gguf_writer.hpp"

namespace tensai {

struct SourceTensor {
  Weight weight;  // under its `gguf_name`
  Order row_order;
  Order column_order;
  std::vector<float> computed;  // the values of a vector that the checkpoint does not hold
  std::vector<Weight> pieces;   // of a matrix that the checkpoint holds apart, from the top down

  const std::string& name() const { return weight.gguf_name; }
  // `scratch` is only for working in.
  void read_rows(size_t first, std::span<float> values, std::vector<std::byte>& scratch) const;
};

struct SourceModel {
  std::string architecture;
  GgufMetadata metadata;
  std::vector<SourceTensor> tensors;
  std::vector<std::string> left_out;  // the checkpoint's tensors that the family does not run

  // Tensors outside the layers come first, then the layers in order.
  void sort_tensors();
};

// The checkpoint is a GGUF, and must outlive the result.
SourceModel read_gguf_source(const Checkpoint& checkpoint);

// The number in a name such as blk.3.attn_q.weight.
std::optional<size_t> layer_of(std::string_view tensor_name);

}  // namespace tensai
