#include "shaders.hpp"

namespace tensai::vulkan {

std::span<const uint32_t> shader_code(std::string_view name) {
#include "shader_table.inc"
  return {};
}

}  // namespace tensai::vulkan
