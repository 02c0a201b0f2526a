// Cooperative matrices: which of a device's are used, and shaders made ready for them.
#pragma once

#include <vulkan/vulkan_core.h>

#include <span>
#include <vector>

namespace tensai::vulkan {

inline constexpr const char* kMatrixExtension = "VK_KHR_cooperative_matrix";

// VkPhysicalDeviceCooperativeMatrixFeaturesKHR, which is newer than Debian 12's headers.
struct MatrixFeatures {
  uint32_t type = 1000506000;
  void* next = nullptr;
  VkBool32 matrices = VK_FALSE;
  VkBool32 robust_access = VK_FALSE;
};

// An m by k matrix of f16 times a k by n one, summed in f32.
struct MatrixShape {
  uint32_t m = 0;
  uint32_t n = 0;
  uint32_t k = 0;

  explicit operator bool() const { return m != 0; }
  bool operator==(const MatrixShape&) const = default;
};

// For a device with the extension. Empty if it has no shape that suits the shaders.
MatrixShape choose_matrix_shape(VkPhysicalDevice device, uint32_t subgroup_size);

// Gives the matrix types that shaders/cooperative.glsl declares their elements and sizes.
std::vector<uint32_t> with_matrix_types(std::span<const uint32_t> code, const MatrixShape& shape);

}  // namespace tensai::vulkan
