#include "activations.hpp"

#include "math.hpp"

namespace tensai::cpu {
namespace {

template <F32 (*Function)(F32)>
[[gnu::flatten]] void apply(const float* in, size_t count, float* out) {
  for_each_vector(
      count, [&](size_t i, auto lanes) { store(Function(load(in + i, lanes)), out + i, lanes); });
}

}  // namespace

Activation find_activation(std::string_view function) {
  if (function == "silu") return apply<silu>;
  if (function == "gelu") return apply<gelu>;
  if (function == "gelu_tanh") return apply<gelu_tanh>;
  if (function == "relu") return apply<relu>;
  if (function == "sigmoid") return apply<sigmoid>;
  if (function == "tanh") return apply<tanh>;
  if (function == "softplus") return apply<softplus>;
  return nullptr;
}

}  // namespace tensai::cpu
