#include "host/models/embedding/dense.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "host/core/checkpoint/model_file.hpp"
#include "host/core/quantization/quantization.hpp"
#include "host/core/support/fail.hpp"
#include "host/models/embedding/modules.hpp"
#include "tensai/encodings.hpp"
#include "tensai/node.hpp"

namespace tensai {
namespace {

namespace fs = std::filesystem;

std::vector<float> values_of(const Tensor& tensor) {
  std::vector<float> values(element_count(tensor.shape));
  widen(*tensor.encoding, tensor.bytes.data(), values);
  return values;
}

DenseLayer make_dense_layer(const Tensor& weight, const Tensor* bias, size_t inputs) {
  if (weight.shape.size() != 2 || weight.shape[1] != inputs) {
    fail("a Dense module's weight is {}, and the vector before it has {} values",
         shape_text(weight.shape), inputs);
  }
  const size_t outputs = weight.shape[0];
  if (bias != nullptr && bias->shape != Shape{outputs}) {
    fail("a Dense module's bias is {}, and its weight {}", shape_text(bias->shape),
         shape_text(weight.shape));
  }
  return {values_of(weight), bias != nullptr ? values_of(*bias) : std::vector<float>(outputs)};
}

Tensor float_tensor(const WeightFile& file, std::string_view name) {
  const auto entry = std::ranges::find(file.entries, name, &TensorEntry::name);
  if (entry == file.entries.end()) fail("the tensor {} is missing", name);
  const Encoding* encoding = find_encoding(entry->type);
  if (encoding == nullptr || encoding->quantized())
    fail("the tensor {} must hold floats, not {:.20}", name, entry->type);
  const auto data = file.mapping.bytes().subspan(std::min(file.data_start, file.mapping.size()));
  // As a double, this cannot wrap around.
  const double needed =
      std::ranges::fold_left(entry->shape, 1.0 * encoding->block_bytes, std::multiplies<double>());
  const size_t size = *entry->size;
  if (size == 0 || needed != static_cast<double>(size) || entry->offset > data.size() ||
      size > data.size() - entry->offset) {
    fail("the tensor {} is cut short or has the wrong size; download it again", name);
  }
  return {encoding, entry->shape, data.subspan(entry->offset, size)};
}

// Whether the module ends in a tanh, as it does by default.
bool read_dense_settings(const SettingsFile& config) {
  const auto refuse = [&](std::string_view key, std::string_view value) {
    fail("{}: {} is {:.60}, which is not supported", config.path().string(), key, value);
  };
  if (config.flag("use_residual").value_or(false)) refuse("use_residual", "true");
  for (const char* key : {"module_input_name", "module_output_name"}) {
    if (const auto name = config.string(key); name && name != "sentence_embedding")
      refuse(key, *name);
  }
  const std::string_view function = config.string("activation_function").value_or(".Tanh");
  if (!function.ends_with(".Tanh") && !function.ends_with(".Identity"))
    refuse("activation_function", function);
  return function.ends_with(".Tanh");
}

DenseLayer read_dense_module(const fs::path& folder, size_t inputs) {
  const fs::path settings = folder / "config.json";
  const fs::path weights = folder / "model.safetensors";
  if (!is_present(settings)) fail("{} is missing", settings.string());
  if (!is_present(weights))
    fail("{} is missing; other formats, such as pytorch_model.bin, are not read", weights.string());
  const SettingsFile config = SettingsFile::read_json(settings);
  const bool has_bias = config.flag("bias").value_or(true);
  const WeightFile file = read_safetensors(weights);
  DenseLayer layer;
  within_file(weights, [&] {
    const Tensor bias = has_bias ? float_tensor(file, "linear.bias") : Tensor{};
    layer =
        make_dense_layer(float_tensor(file, "linear.weight"), has_bias ? &bias : nullptr, inputs);
  });
  layer.has_tanh = read_dense_settings(config);
  return layer;
}

// llama.cpp numbers them by their place among the modules, and Ollama from zero.
std::optional<DenseLayer> read_dense_tensors(const Checkpoint& gguf, size_t index, size_t inputs) {
  for (const std::string& name : {text("dense_", index + 2), text("dense.", index)}) {
    const Tensor* weight = gguf.find_tensor(name + ".weight");
    if (weight != nullptr)
      return make_dense_layer(*weight, gguf.find_tensor(name + ".bias"), inputs);
  }
  return std::nullopt;
}

}  // namespace

std::vector<float> DenseLayer::operator()(std::span<const float> input) const {
  std::vector<float> result = bias;
  const float* row = weight.data();
  for (float& value : result) {
    value = std::transform_reduce(input.begin(), input.end(), row, value);
    if (has_tanh) value = std::tanh(value);
    row += input.size();
  }
  return result;
}

std::vector<DenseLayer> read_dense_layers(const Checkpoint& checkpoint, size_t width) {
  std::vector<DenseLayer> layers;
  const auto add = [&](DenseLayer layer) {
    width = layer.outputs();
    layers.push_back(std::move(layer));
  };
  if (checkpoint.container() == Container::gguf) {
    within_file(checkpoint.path(), [&] {
      while (auto layer = read_dense_tensors(checkpoint, layers.size(), width))
        add(*std::move(layer));
    });
    return layers;
  }
  for (const auto& [type, folder] : read_modules(checkpoint.path())) {
    if (type == "Dense") add(read_dense_module(checkpoint.path() / folder, width));
  }
  return layers;
}

}  // namespace tensai
