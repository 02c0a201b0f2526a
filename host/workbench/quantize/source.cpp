#include "host/workbench/quantize/source.hpp"

#include <charconv>

#include "host/core/quantization/quantization.hpp"

namespace tensai {

void SourceTensor::read_rows(size_t first, std::span<float> values,
                             std::vector<std::byte>& scratch) const {
  if (!computed.empty()) {
    std::ranges::copy(computed, values.begin());
    return;
  }
  const size_t width = weight.width();
  const size_t rows = values.size() / width;
  const size_t together = row_order.changes() || !pieces.empty() ? 1 : rows;
  for (size_t row = 0; row < rows; row += together) {
    size_t index = row_order.source_index(first + row);
    const Weight* holder = pieces.empty() ? &weight : pieces.data();
    while (index >= holder->row_count()) index -= holder++->row_count();
    const auto bytes = holder->rows(index, together, scratch);
    widen(*holder->encoding, bytes.data(), values.subspan(row * width, together * width));
  }
  if (!column_order.changes()) return;
  const std::vector<float> stored(values.begin(), values.end());
  for (size_t column = 0; column < width; ++column) {
    const size_t source = column_order.source_index(column);
    for (size_t start = 0; start < values.size(); start += width) {
      values[start + column] = stored[start + source];
    }
  }
}

void SourceModel::sort_tensors() {
  std::ranges::sort(tensors, {}, [](const SourceTensor& tensor) {
    return std::pair(layer_of(tensor.name()), std::string_view(tensor.name()));
  });
}

SourceModel read_gguf_source(const Checkpoint& checkpoint) {
  SourceModel model{std::string(checkpoint.architecture())};
  for (const auto& [key, value] : checkpoint.encoded_settings()) {
    // These describe how the input was written.
    if (key == "general.alignment" || key.starts_with("split.") || key.starts_with("quantize.")) {
      continue;
    }
    model.metadata.encoded.emplace(key, value);
  }
  model.tensors.reserve(checkpoint.tensors().size());
  for (const auto& [name, tensor] : checkpoint.tensors()) {
    model.tensors.push_back({{.name = name,
                              .gguf_name = name,
                              .shape = tensor.shape.empty() ? Shape{1} : tensor.shape,
                              .encoding = tensor.encoding,
                              .source = &tensor}});
  }
  model.sort_tensors();
  return model;
}

std::optional<size_t> layer_of(std::string_view tensor_name) {
  constexpr std::string_view kPrefix = "blk.";
  if (!tensor_name.starts_with(kPrefix)) return std::nullopt;
  size_t layer = 0;
  std::from_chars(tensor_name.begin() + kPrefix.size(), tensor_name.end(), layer);
  return layer;
}

}  // namespace tensai
