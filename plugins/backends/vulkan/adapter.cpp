#include "adapter.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <set>
#include <tuple>

#include "shaders.hpp"
#include "tensai/error.hpp"

namespace tensai::vulkan {
namespace {

// The loader and the instance stay until the process ends: drivers and layers have static
// destructors of their own, which may run before ours.
Api open_api() {
  void* loader = dlopen("libvulkan.so.1", RTLD_NOW | RTLD_LOCAL);
  if (loader == nullptr) throw Error(text("the Vulkan loader cannot be opened: ", dlerror()));
  Api api{.find =
              reinterpret_cast<PFN_vkGetInstanceProcAddr>(dlsym(loader, "vkGetInstanceProcAddr"))};
  if (api.find == nullptr) throw Error("libvulkan.so.1 is not a Vulkan loader");
  const VkApplicationInfo application{.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                      .pApplicationName = "tensai-host",
                                      .apiVersion = VK_API_VERSION_1_3};
  const VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                  .pApplicationInfo = &application};
  const auto create = reinterpret_cast<PFN_vkCreateInstance>(api.find(nullptr, "vkCreateInstance"));
  const VkResult result = create(&info, nullptr, &api.instance);
  if (result == VK_ERROR_INCOMPATIBLE_DRIVER) throw Error("no Vulkan driver is installed");
  expect_success(result, "starting Vulkan");
#define TENSAI_FIND(name) \
  api.name = reinterpret_cast<PFN_vk##name>(api.find(api.instance, "vk" #name));
  TENSAI_VULKAN_FUNCTIONS(TENSAI_FIND)
#undef TENSAI_FIND
  return api;
}

std::set<std::string> extensions_of(VkPhysicalDevice device) {
  std::set<std::string> names;
  for (const auto& extension :
       list_of(VkExtensionProperties{}, vk().EnumerateDeviceExtensionProperties, device, nullptr))
    names.insert(extension.extensionName);
  return names;
}

// The optional shaders that TENSAI_VULKAN_DISABLE names.
std::set<std::string> disabled_variants() {
  const char* setting = std::getenv("TENSAI_VULKAN_DISABLE");
  std::istringstream list(setting != nullptr ? setting : "");
  std::set<std::string> names;
  for (std::string name; std::getline(list, name, ',');) {
    if (name != "integer-dot" && name != "cooperative-matrix") {
      throw Error(
          text("TENSAI_VULKAN_DISABLE takes integer-dot and cooperative-matrix, not '", name, "'"));
    }
    names.insert(name);
  }
  return names;
}

// Says what becomes of an optional kind of shader, and returns whether it is used.
bool choose_variant(Adapter& adapter, const std::string& name, bool supported) {
  const bool disabled = disabled_variants().contains(name);
  adapter.revision += text("; ", name, " shaders ",
                           disabled    ? "disabled"
                           : supported ? "used"
                                       : "not on this device");
  return supported && !disabled;
}

// AMD's own drivers offer matrices on every GPU, and emulate them before RDNA 3, which is also the
// first to multiply signed by unsigned bytes.
bool emulates_matrices(const VkPhysicalDeviceVulkan12Properties& v12,
                       const VkPhysicalDeviceVulkan13Properties& v13) {
  const bool is_amds =
      v12.driverID == VK_DRIVER_ID_AMD_PROPRIETARY || v12.driverID == VK_DRIVER_ID_AMD_OPEN_SOURCE;
  return is_amds && !v13.integerDotProduct4x8BitPackedMixedSignednessAccelerated;
}

void read_memory(Adapter& adapter, bool has_budget) {
  VkPhysicalDeviceMemoryBudgetPropertiesEXT budget{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_BUDGET_PROPERTIES_EXT};
  VkPhysicalDeviceMemoryProperties2 memory{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_PROPERTIES_2,
                                           has_budget ? &budget : nullptr};
  vk().GetPhysicalDeviceMemoryProperties2(adapter.handle, &memory);
  adapter.memory = memory.memoryProperties;
  const std::span heaps(adapter.memory.memoryHeaps, adapter.memory.memoryHeapCount);
  const auto largest = std::ranges::max_element(heaps, {}, [](const VkMemoryHeap& heap) {
    return (heap.flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT) != 0 ? heap.size : 0;
  });
  adapter.heap = static_cast<uint32_t>(largest - heaps.begin());
  const size_t allowed = has_budget ? budget.heapBudget[adapter.heap] : largest->size;
  adapter.free_bytes = allowed - std::min<size_t>(allowed, budget.heapUsage[adapter.heap]);
}

// A family without graphics does not wait behind the desktop's drawing.
uint32_t choose_queue_family(VkPhysicalDevice device) {
  const auto families =
      list_of(VkQueueFamilyProperties{}, vk().GetPhysicalDeviceQueueFamilyProperties, device);
  const auto best = std::ranges::max_element(families, {}, [](const auto& family) {
    return std::pair((family.queueFlags & VK_QUEUE_COMPUTE_BIT) != 0,
                     (family.queueFlags & VK_QUEUE_GRAPHICS_BIT) == 0);
  });
  return static_cast<uint32_t>(best - families.begin());
}

// Throws if the device cannot be used.
Adapter describe(VkPhysicalDevice device) {
  Adapter adapter{.handle = device};
  vk().GetPhysicalDeviceProperties(device, &adapter.properties);
  const auto require = [&](bool present, const char* what) {
    if (!present) throw Error(text(adapter.properties.deviceName, " lacks ", what));
  };
  require(adapter.properties.apiVersion >= VK_API_VERSION_1_3, "Vulkan 1.3");
  const std::set<std::string> extensions = extensions_of(device);
  require(extensions.contains(VK_KHR_PUSH_DESCRIPTOR_EXTENSION_NAME), "push descriptors");

  VkPhysicalDeviceVulkan11Properties v11{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES};
  VkPhysicalDeviceVulkan12Properties v12{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES,
                                         &v11};
  VkPhysicalDeviceVulkan13Properties v13{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_PROPERTIES,
                                         &v12};
  VkPhysicalDeviceProperties2 all{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &v13};
  vk().GetPhysicalDeviceProperties2(device, &all);
  const VkPhysicalDeviceLimits& limits = adapter.properties.limits;

  adapter.sets_subgroup_size = (v13.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0;
  adapter.subgroup_size = v11.subgroupSize;
  adapter.most_threads =
      std::min(limits.maxComputeWorkGroupInvocations, limits.maxComputeWorkGroupSize[0]);
  if (adapter.sets_subgroup_size) {
    adapter.subgroup_size = std::clamp(16U, v13.minSubgroupSize, v13.maxSubgroupSize);
    adapter.most_threads = static_cast<uint32_t>(std::min<size_t>(
        adapter.most_threads, size_t{v13.maxComputeWorkgroupSubgroups} * adapter.subgroup_size));
  }
  constexpr uint32_t kOperations =
      VK_SUBGROUP_FEATURE_ARITHMETIC_BIT | VK_SUBGROUP_FEATURE_SHUFFLE_BIT;
  require((v11.subgroupSupportedOperations & kOperations) == kOperations, "subgroup arithmetic");
  require(adapter.subgroup_size >= 8 && adapter.subgroup_size <= 64, "subgroups of 8 to 64");
  require(adapter.most_threads >= 256, "workgroups of 256");
  require(limits.maxComputeSharedMemorySize >= 32768, "32 KiB of shared memory");
  require(limits.maxPerStageDescriptorStorageBuffers >= kMostReads + kMostWrites,
          "enough storage buffers");

  adapter.identity.assign(std::begin(v11.deviceUUID), std::end(v11.deviceUUID));
  adapter.largest_allocation = std::min(v11.maxMemoryAllocationSize, v13.maxBufferSize);
  adapter.queue_family = choose_queue_family(device);
  read_memory(adapter, extensions.contains(VK_EXT_MEMORY_BUDGET_EXTENSION_NAME));

  adapter.revision = text(v12.driverName, " ", v12.driverInfo);
  // A software device accelerates nothing, and is there to run every shader.
  adapter.integer_dot =
      choose_variant(adapter, "integer-dot",
                     v13.integerDotProduct4x8BitPackedSignedAccelerated || adapter.is_software());
  const MatrixShape shape = extensions.contains(kMatrixExtension) && !emulates_matrices(v12, v13)
                                ? choose_matrix_shape(device, adapter.subgroup_size)
                                : MatrixShape{};
  if (choose_variant(adapter, "cooperative-matrix", bool(shape))) adapter.matrix = shape;
  return adapter;
}

}  // namespace

const Api& vk() {
  static const Api api = open_api();
  return api;
}

void expect_success(VkResult result, std::string_view action) {
  if (result >= VK_SUCCESS) return;
  if (result == VK_ERROR_DEVICE_LOST) {
    throw DeviceLost(text("the GPU was lost while ", action, ": restart, or use -cpu"));
  }
  if (result == VK_ERROR_OUT_OF_DEVICE_MEMORY) {
    throw Error(text("the GPU ran out of memory while ", action,
                     ": lower -gpu-layers or -kv-memory, or close programs that use it"));
  }
  throw Error(text("Vulkan failed with error ", result, " while ", action));
}

VkDevice Adapter::create_device() const {
  std::vector<const char*> extensions = {VK_KHR_PUSH_DESCRIPTOR_EXTENSION_NAME};
  const bool matrices = bool(matrix);
  // Vulkan 1.3 guarantees all of these but the 16-bit ones.
  VkPhysicalDeviceVulkan11Features v11{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES,
      .storageBuffer16BitAccess = matrices};
  VkPhysicalDeviceVulkan12Features v12{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES,
      .pNext = &v11,
      .shaderFloat16 = matrices,
      .bufferDeviceAddress = VK_TRUE,
      .vulkanMemoryModel = matrices,
      .vulkanMemoryModelDeviceScope = matrices};
  const VkPhysicalDeviceVulkan13Features v13{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES,
      .pNext = &v12,
      .subgroupSizeControl = VK_TRUE,
      .computeFullSubgroups = VK_TRUE,
      .shaderIntegerDotProduct = integer_dot};
  MatrixFeatures cooperative{.matrices = VK_TRUE};
  if (matrices) {
    v11.pNext = &cooperative;
    extensions.push_back(kMatrixExtension);
  }
  const float priority = 1;
  const VkDeviceQueueCreateInfo queue{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                      .queueFamilyIndex = queue_family,
                                      .queueCount = 1,
                                      .pQueuePriorities = &priority};
  const VkDeviceCreateInfo info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                .pNext = &v13,
                                .queueCreateInfoCount = 1,
                                .pQueueCreateInfos = &queue,
                                .enabledExtensionCount = static_cast<uint32_t>(extensions.size()),
                                .ppEnabledExtensionNames = extensions.data()};
  VkDevice device = VK_NULL_HANDLE;
  expect_success(vk().CreateDevice(handle, &info, nullptr, &device),
                 text("opening ", properties.deviceName));
  return device;
}

std::vector<Adapter> find_adapters() {
  std::vector<Adapter> adapters;
  std::string refusals;
  for (VkPhysicalDevice device :
       list_of(VkPhysicalDevice{}, vk().EnumeratePhysicalDevices, vk().instance)) {
    try {
      Adapter adapter = describe(device);
      if (std::ranges::count(adapters, adapter.identity, &Adapter::identity) == 0)
        adapters.push_back(std::move(adapter));
    } catch (const Error& error) {
      refusals += text(refusals.empty() ? "" : "; ", error.what());
    }
  }
  if (adapters.empty()) throw Error(refusals.empty() ? "no Vulkan driver found a GPU" : refusals);
  std::ranges::sort(adapters, std::greater(), [](const Adapter& adapter) {
    return std::tuple(adapter.is_discrete(), !adapter.is_software(),
                      adapter.memory.memoryHeaps[adapter.heap].size);
  });
  return adapters;
}

}  // namespace tensai::vulkan
