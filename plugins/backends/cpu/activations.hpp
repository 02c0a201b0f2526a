#pragma once

#include <cstddef>
#include <string_view>

namespace tensai::cpu {

// `out` may be `in`.
using Activation = void (*)(const float* in, size_t count, float* out);

// Null for a `unary` function that is not known.
Activation find_activation(std::string_view function);

}  // namespace tensai::cpu
