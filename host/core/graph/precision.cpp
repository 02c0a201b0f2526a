#include "host/core/graph/precision.hpp"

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

std::string_view name_of(Precision precision) {
  if (precision == Precision::q8) return "q8";
  if (precision == Precision::q4) return "q4";
  return precision == Precision::f32 ? "f32" : "native";
}

PrecisionChoice choose_precision(const Checkpoint& checkpoint, Precision requested,
                                 size_t free_bytes, bool requantize) {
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
  if (requested == Precision::f32) return {requested, "exact values and f32 arithmetic, as asked"};
  if (ternary) return {Precision::native, "as stored, since the file is ternary"};
  if (quantized && !requantize)
    return {Precision::native, "as stored, since the file is already quantized"};
  if (requested == Precision::native) return {requested, "as stored"};
  if (requested == Precision::q8) return {requested, "int8, as asked"};
  if (requested == Precision::q4) return {requested, "int4, as asked"};

  // Activations and state grow with the model.
  const size_t weights = find_encoding("Q8_0")->bytes(parameters) + kept_bytes;
  const size_t needed = weights + std::min(weights / 2, size_t{512} << 20);
  const std::string sizes =
      fmt::format("needs {} MiB and {} MiB are free", needed >> 20, free_bytes >> 20);
  if (needed <= free_bytes) return {Precision::q8, "int8, which " + sizes};
  return {Precision::q4, "int4, since int8 " + sizes, true};
}

const Encoding& matrix_encoding(const Weight& weight, Precision precision) {
  const Encoding& stored = *weight.source->encoding;
  if (precision == Precision::native) return stored;
  // A backend may round the activations that meet BF16 weights.
  if (precision == Precision::f32) return stored.name != "F16" ? *find_encoding("F32") : stored;
  if (is_published_quantized(*weight.source)) return stored;
  const Encoding& rounded =
      *find_encoding(precision == Precision::q4 && weight.least_bits <= 4 ? "Q4_0" : "Q8_0");
  return weight.least_bits <= 8 && weight.width() % rounded.block_size == 0 ? rounded : stored;
}

}  // namespace tensai
