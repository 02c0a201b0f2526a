#include "host/graph/width.hpp"

#include <fmt/core.h>

namespace tensai {
namespace {

bool is_ternary(const Encoding& encoding) {
  return std::apply([&](auto... type) { return ((encoding.name == type.kName) || ...); },
                    encodings::Ternary{});
}

// Experts in a folder whose other matrices are floats, as gpt-oss is published.
bool is_published_quantized(const Tensor& tensor) { return !tensor.scales.empty(); }

}  // namespace

std::string_view name_of(Width width) {
  if (width == Width::q8) return "q8";
  if (width == Width::q4) return "q4";
  return width == Width::f32 ? "f32" : "native";
}

WidthChoice choose_width(const Checkpoint& checkpoint, Width requested, size_t free_bytes,
                         bool requantize) {
  size_t parameters = 0;
  size_t kept_bytes = 0;
  bool quantized = false;
  bool ternary = false;
  for (const auto& [name, tensor] : checkpoint.tensors()) {
    if (is_published_quantized(tensor)) {
      kept_bytes += tensor.encoding->bytes(element_count(tensor.shape));
      continue;
    }
    parameters += element_count(tensor.shape);
    quantized |= tensor.encoding->quantized();
    ternary |= is_ternary(*tensor.encoding);
  }
  if (requested == Width::f32) return {requested, "exact values and f32 arithmetic, as asked"};
  if (ternary) return {Width::native, "as stored, since the file is ternary"};
  if (quantized && !requantize)
    return {Width::native, "as stored, since the file is already quantized"};
  if (requested == Width::native) return {requested, "as stored"};
  if (requested == Width::q8) return {requested, "int8, as asked"};
  if (requested == Width::q4) return {requested, "int4, as asked"};

  // Activations and state grow with the model.
  const size_t weights = find_encoding("Q8_0")->bytes(parameters) + kept_bytes;
  const size_t needed = weights + std::min(weights / 2, size_t{512} << 20);
  const std::string sizes =
      fmt::format("needs {} MiB and {} MiB are free", needed >> 20, free_bytes >> 20);
  if (needed <= free_bytes) return {Width::q8, "int8, which " + sizes};
  return {Width::q4, "int4, since int8 " + sizes, true};
}

const Encoding& matrix_encoding(const Weight& weight, Width width) {
  const Encoding& stored = *weight.source->encoding;
  if (width == Width::native) return stored;
  // A backend may round the activations that meet BF16 weights.
  if (width == Width::f32) return stored.name != "F16" ? *find_encoding("F32") : stored;
  if (is_published_quantized(*weight.source)) return stored;
  const Encoding& rounded =
      *find_encoding(width == Width::q4 && weight.least_bits <= 4 ? "Q4_0" : "Q8_0");
  return weight.least_bits <= 8 && weight.width() % rounded.block_size == 0 ? rounded : stored;
}

}  // namespace tensai
