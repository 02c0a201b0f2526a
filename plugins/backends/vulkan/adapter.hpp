// The Vulkan loader, opened at run time, and what its devices can do.
#pragma once

#include <vulkan/vulkan_core.h>

#include <string>
#include <vector>

#include "matrices.hpp"

namespace tensai::vulkan {

// clang-format off
#define TENSAI_VULKAN_FUNCTIONS(EACH)                                                              \
  EACH(AllocateCommandBuffers) EACH(AllocateMemory) EACH(BeginCommandBuffer)                       \
  EACH(BindBufferMemory) EACH(CmdBindPipeline) EACH(CmdCopyBuffer) EACH(CmdDispatchBase)           \
  EACH(CmdDispatch) EACH(CmdFillBuffer) EACH(CmdPipelineBarrier) EACH(CmdPushConstants)            \
  EACH(CmdPushDescriptorSetKHR) EACH(CreateBuffer) EACH(CreateCommandPool)                         \
  EACH(CreateComputePipelines) EACH(CreateDescriptorSetLayout) EACH(CreateDevice)                  \
  EACH(CreateFence) EACH(CreatePipelineCache) EACH(CreatePipelineLayout) EACH(CreateShaderModule)  \
  EACH(DestroyBuffer) EACH(DestroyShaderModule) EACH(EndCommandBuffer)                             \
  EACH(EnumerateDeviceExtensionProperties) EACH(EnumeratePhysicalDevices)                          \
  EACH(FreeCommandBuffers) EACH(FreeMemory) EACH(GetBufferDeviceAddress)                           \
  EACH(GetBufferMemoryRequirements) EACH(GetDeviceQueue) EACH(GetFenceStatus)                      \
  EACH(GetPhysicalDeviceFeatures2) EACH(GetPhysicalDeviceMemoryProperties2)                        \
  EACH(GetPhysicalDeviceProperties) EACH(GetPhysicalDeviceProperties2)                             \
  EACH(GetPhysicalDeviceQueueFamilyProperties) EACH(GetPipelineCacheData) EACH(MapMemory)          \
  EACH(QueueSubmit) EACH(QueueWaitIdle) EACH(ResetFences) EACH(WaitForFences)                      \
  EACH(CmdResetQueryPool) EACH(CmdWriteTimestamp) EACH(CreateQueryPool) EACH(DestroyQueryPool)     \
  EACH(GetQueryPoolResults)
// clang-format on

struct Api {
  VkInstance instance;
  PFN_vkGetInstanceProcAddr find;
#define TENSAI_DECLARE(name) PFN_vk##name name;
  TENSAI_VULKAN_FUNCTIONS(TENSAI_DECLARE)
#undef TENSAI_DECLARE
};

// Throws if there is no loader or no driver.
const Api& vk();

// Throws DeviceLost or Error, naming the action, unless the result is a success.
void expect_success(VkResult result, std::string_view action);

// Vulkan's lists are asked for twice: for the count, and for the items.
template <class Item, class Function, class... Arguments>
std::vector<Item> list_of(const Item& blank, Function function, Arguments... arguments) {
  uint32_t count = 0;
  function(arguments..., &count, nullptr);
  std::vector<Item> items(count, blank);
  function(arguments..., &count, items.data());
  items.resize(count);
  return items;
}

// A physical device. Describing one creates nothing on it.
struct Adapter {
  VkPhysicalDevice handle;
  VkPhysicalDeviceProperties properties;
  VkPhysicalDeviceMemoryProperties memory;
  std::string revision;
  std::string identity;  // the same through any driver
  uint32_t queue_family;
  uint32_t heap;  // the largest local one
  size_t free_bytes;
  size_t largest_allocation;
  uint32_t subgroup_size;
  bool sets_subgroup_size;
  uint32_t most_threads;
  bool integer_dot;
  MatrixShape matrix;  // empty if cooperative matrices are not used

  bool is_discrete() const { return properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU; }
  bool is_software() const { return properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU; }
  VkDevice create_device() const;
};

// Best first. Throws with the reason if there is none.
std::vector<Adapter> find_adapters();

}  // namespace tensai::vulkan
