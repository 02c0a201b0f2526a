// A libvulkan.so.1 that passes everything to the real one, but can make a software device look and
// fail like a discrete GPU, and counts commands. It is set up through the environment:
//   MOCK_MEMORY_KIB  be a discrete GPU that reports this much memory, which cannot be mapped
//   MOCK_LIMIT_KIB   refuse local memory beyond this much in all
//   MOCK_RANGE_KIB   bind no more than this much of a buffer
//   MOCK_LOSS_FILE   lose the device once this file exists
//   MOCK_LOG         append "DISPATCHES BARRIERS IS_REPLAY" for each submit, and "device" on
//   opening
#define VK_NO_PROTOTYPES
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <vulkan/vulkan_core.h>

static PFN_vkGetInstanceProcAddr find_real;
static VkInstance instance;
#define REAL(name) ((PFN_##name)find_real(instance, #name))

static VkDeviceSize setting(const char* name) {
  const char* value = getenv(name);
  return value != NULL ? strtoull(value, NULL, 10) : 0;
}

static void log_line(const char* line) {
  const char* path = getenv("MOCK_LOG");
  FILE* file = path != NULL ? fopen(path, "a") : NULL;
  if (file == NULL) return;
  fprintf(file, "%s\n", line);
  fclose(file);
}

// What is known of a command buffer or an allocation.
typedef struct Record {
  const void* handle;
  unsigned dispatches;
  unsigned barriers;
  int submitted;
  VkDeviceSize local_bytes;
} Record;

static Record* record_of(const void* handle) {
  static Record records[4096];
  Record* record = records;
  while (record->handle != NULL && record->handle != handle) ++record;
  if (record == &records[4095]) abort();
  record->handle = handle;
  return record;
}

static void mock_vkGetPhysicalDeviceProperties(VkPhysicalDevice device,
                                               VkPhysicalDeviceProperties* out) {
  REAL(vkGetPhysicalDeviceProperties)(device, out);
  if (setting("MOCK_MEMORY_KIB") != 0) out->deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
  if (setting("MOCK_RANGE_KIB") != 0)
    out->limits.maxStorageBufferRange = (uint32_t)setting("MOCK_RANGE_KIB") << 10;
}

// The real device has one type of memory. Here 0 is the host's, 1 is local, and 2 is cached.
enum { kLocalType = 1, kTypeCount = 3 };

static void mock_vkGetPhysicalDeviceMemoryProperties2(VkPhysicalDevice device,
                                                      VkPhysicalDeviceMemoryProperties2* out) {
  REAL(vkGetPhysicalDeviceMemoryProperties2)(device, out);
  const VkDeviceSize size = setting("MOCK_MEMORY_KIB") << 10;
  if (size == 0) return;
  const VkMemoryPropertyFlags host =
      VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  out->memoryProperties =
      (VkPhysicalDeviceMemoryProperties){kTypeCount,
                                         {{host, 0},
                                          {VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, 1},
                                          {host | VK_MEMORY_PROPERTY_HOST_CACHED_BIT, 0}},
                                         2,
                                         {{64 * size, 0}, {size, VK_MEMORY_HEAP_DEVICE_LOCAL_BIT}}};
  VkPhysicalDeviceMemoryBudgetPropertiesEXT* budget = out->pNext;
  if (budget != NULL) budget->heapBudget[1] = size;
}

static void mock_vkGetBufferMemoryRequirements(VkDevice device, VkBuffer buffer,
                                               VkMemoryRequirements* out) {
  REAL(vkGetBufferMemoryRequirements)(device, buffer, out);
  if (setting("MOCK_MEMORY_KIB") != 0) out->memoryTypeBits = (1 << kTypeCount) - 1;
}

static VkDeviceSize local_bytes;

static VkResult mock_vkAllocateMemory(VkDevice device, const VkMemoryAllocateInfo* info,
                                      const VkAllocationCallbacks* callbacks, VkDeviceMemory* out) {
  const VkDeviceSize bytes = info->memoryTypeIndex == kLocalType ? info->allocationSize : 0;
  const VkDeviceSize limit = setting("MOCK_LIMIT_KIB") << 10;
  if (limit != 0 && local_bytes + bytes > limit) return VK_ERROR_OUT_OF_DEVICE_MEMORY;
  VkMemoryAllocateInfo real = *info;
  real.memoryTypeIndex = 0;
  const VkResult result = REAL(vkAllocateMemory)(device, &real, callbacks, out);
  if (result == VK_SUCCESS) local_bytes += record_of(*out)->local_bytes = bytes;
  return result;
}

static void mock_vkFreeMemory(VkDevice device, VkDeviceMemory memory,
                              const VkAllocationCallbacks* callbacks) {
  if (memory != VK_NULL_HANDLE) local_bytes -= record_of(memory)->local_bytes;
  REAL(vkFreeMemory)(device, memory, callbacks);
}

static VkResult mock_vkMapMemory(VkDevice device, VkDeviceMemory memory, VkDeviceSize offset,
                                 VkDeviceSize size, VkMemoryMapFlags flags, void** out) {
  if (record_of(memory)->local_bytes != 0) return VK_ERROR_MEMORY_MAP_FAILED;
  return REAL(vkMapMemory)(device, memory, offset, size, flags, out);
}

static VkResult mock_vkCreateDevice(VkPhysicalDevice device, const VkDeviceCreateInfo* info,
                                    const VkAllocationCallbacks* callbacks, VkDevice* out) {
  log_line("device");
  return REAL(vkCreateDevice)(device, info, callbacks, out);
}

static VkResult mock_vkBeginCommandBuffer(VkCommandBuffer commands,
                                          const VkCommandBufferBeginInfo* info) {
  *record_of(commands) = (Record){commands};
  return REAL(vkBeginCommandBuffer)(commands, info);
}

static void mock_vkCmdDispatch(VkCommandBuffer commands, uint32_t x, uint32_t y, uint32_t z) {
  ++record_of(commands)->dispatches;
  REAL(vkCmdDispatch)(commands, x, y, z);
}

static void mock_vkCmdPipelineBarrier(VkCommandBuffer commands, VkPipelineStageFlags before,
                                      VkPipelineStageFlags after, VkDependencyFlags flags,
                                      uint32_t count, const VkMemoryBarrier* barriers,
                                      uint32_t buffer_count, const VkBufferMemoryBarrier* buffers,
                                      uint32_t image_count, const VkImageMemoryBarrier* images) {
  ++record_of(commands)->barriers;
  REAL(vkCmdPipelineBarrier)(commands, before, after, flags, count, barriers, buffer_count, buffers,
                             image_count, images);
}

static VkResult mock_vkQueueSubmit(VkQueue queue, uint32_t count, const VkSubmitInfo* submits,
                                   VkFence fence) {
  const char* loss_file = getenv("MOCK_LOSS_FILE");
  if (loss_file != NULL && access(loss_file, F_OK) == 0) return VK_ERROR_DEVICE_LOST;
  Record* record = record_of(submits->pCommandBuffers[0]);
  char line[64];
  snprintf(line, sizeof line, "%u %u %d", record->dispatches, record->barriers, record->submitted);
  log_line(line);
  record->submitted = 1;
  return REAL(vkQueueSubmit)(queue, count, submits, fence);
}

PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance asker, const char* name) {
  if (find_real == NULL) {
    void* loader = dlopen(REAL_LOADER, RTLD_NOW | RTLD_LOCAL);
    find_real = (PFN_vkGetInstanceProcAddr)dlsym(loader, "vkGetInstanceProcAddr");
  }
  instance = asker;
#define REPLACE(function) \
  if (strcmp(name, #function) == 0) return (PFN_vkVoidFunction)mock_##function
  REPLACE(vkGetPhysicalDeviceProperties);
  REPLACE(vkGetPhysicalDeviceMemoryProperties2);
  REPLACE(vkGetBufferMemoryRequirements);
  REPLACE(vkAllocateMemory);
  REPLACE(vkFreeMemory);
  REPLACE(vkMapMemory);
  REPLACE(vkCreateDevice);
  REPLACE(vkBeginCommandBuffer);
  REPLACE(vkCmdDispatch);
  REPLACE(vkCmdPipelineBarrier);
  REPLACE(vkQueueSubmit);
  return find_real(asker, name);
}
