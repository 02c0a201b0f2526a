// What the host shares with the shaders.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace tensai::vulkan {

using uint = uint32_t;
using Address = uint64_t;

#include "shaders/parameters.h"

// SPIR-V.
std::span<const uint32_t> shader_code(std::string_view name);

}  // namespace tensai::vulkan
