#include "adapter.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <set>
#include <tuple>

#include "shaders.hpp"
#include "tensai/error.hpp"

namespace tensai::vulkan {
namespace {

constexpr const char* kMatrixExtension = "VK_KHR_cooperative_matrix";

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
bool choose_variant(Adapter& adapter, const std::string& name, std::string_view shader,
                    bool supported) {
  const bool disabled = disabled_variants().contains(name);
  const char* obstacle = shader_code(shader).empty() ? "not in this build"
                         : disabled                  ? "disabled"
                         : !supported                ? "not on this device"
                                                     : nullptr;
  adapter.revision += text("; ", name, " shaders ", obstacle != nullptr ? obstacle : "used");
  return obstacle == nullptr;
}

uint32_t find_matrix_side([[maybe_unused]] const Adapter& adapter) {
  uint32_t side = 0;
#ifdef VK_KHR_cooperative_matrix
  VkPhysicalDeviceVulkan11Features storage{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES};
  VkPhysicalDeviceVulkan12Features types{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES,
                                         &storage};
  VkPhysicalDeviceCooperativeMatrixFeaturesKHR matrices{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR, &types};
  VkPhysicalDeviceFeatures2 features{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, &matrices};
  vk().GetPhysicalDeviceFeatures2(adapter.handle, &features);
  if (!matrices.cooperativeMatrix || !types.shaderFloat16 || !storage.storageBuffer16BitAccess)
    return 0;
  const auto list = reinterpret_cast<PFN_vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR>(
      vk().find(vk().instance, "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR"));
  for (const auto& shape : list_of(
           VkCooperativeMatrixPropertiesKHR{VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR},
           list, adapter.handle)) {
    const uint32_t size = shape.MSize;
    const bool is_square = (size == 8 || size == 16) && shape.NSize == size && shape.KSize == size;
    // The shaders divide a tile evenly among subgroups, and a square's rows among their threads.
    const uint32_t threads = adapter.subgroup_size;
    const bool suits_subgroup = size * size / 8 <= threads && threads <= 4 * size;
    if (is_square && suits_subgroup && shape.scope == VK_SCOPE_SUBGROUP_KHR &&
        shape.AType == VK_COMPONENT_TYPE_FLOAT16_KHR && shape.BType == shape.AType &&
        shape.CType == VK_COMPONENT_TYPE_FLOAT32_KHR && shape.ResultType == shape.CType)
      side = std::max(side, size);
  }
#endif
  return side;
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
      choose_variant(adapter, "integer-dot", "dot_tile_matmul",
                     v13.integerDotProduct4x8BitPackedSignedAccelerated || adapter.is_software());
  const uint32_t side = extensions.contains(kMatrixExtension) ? find_matrix_side(adapter) : 0;
  if (choose_variant(adapter, "cooperative-matrix", "matrix_tile_matmul", side != 0))
    adapter.matrix_side = side;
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
  const bool matrices = matrix_side != 0;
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
#ifdef VK_KHR_cooperative_matrix
  VkPhysicalDeviceCooperativeMatrixFeaturesKHR cooperative{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR,
      .cooperativeMatrix = VK_TRUE};
  if (matrices) {
    v11.pNext = &cooperative;
    extensions.push_back(kMatrixExtension);
  }
#endif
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
