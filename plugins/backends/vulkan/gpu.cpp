#include "gpu.hpp"

#include <chrono>
#include <optional>

#include "tensai/error.hpp"

namespace tensai::vulkan {
namespace {

// Vulkan lists the plainer of two memory types first.
uint32_t choose_memory_type(const Adapter& adapter, uint32_t allowed, Residence residence) {
  constexpr VkMemoryPropertyFlags kMappable =
      VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  const bool local = residence == Residence::device;
  const VkMemoryPropertyFlags needed =
      local ? VkMemoryPropertyFlags{VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT} : kMappable;
  std::optional<uint32_t> fallback;
  for (uint32_t index = 0; index < adapter.memory.memoryTypeCount; ++index) {
    const VkMemoryType& type = adapter.memory.memoryTypes[index];
    if ((allowed >> index & 1) == 0 || (type.propertyFlags & needed) != needed) continue;
    // Reading results from uncached memory is many times slower.
    const bool is_cached = (type.propertyFlags & VK_MEMORY_PROPERTY_HOST_CACHED_BIT) != 0;
    if (local ? type.heapIndex == adapter.heap : is_cached) return index;
    if (!fallback) fallback = index;
  }
  if (!fallback) throw Error(text(adapter.properties.deviceName, " has no memory for a buffer"));
  return *fallback;
}

VkAccessFlags reads_of(VkPipelineStageFlags stages) {
  return ((stages & kTransferStage) != 0 ? VK_ACCESS_TRANSFER_READ_BIT : 0) |
         ((stages & kComputeStage) != 0 ? VK_ACCESS_SHADER_READ_BIT : 0) |
         ((stages & VK_PIPELINE_STAGE_HOST_BIT) != 0 ? VK_ACCESS_HOST_READ_BIT : 0);
}

VkAccessFlags writes_of(VkPipelineStageFlags stages) {
  return ((stages & kTransferStage) != 0 ? VK_ACCESS_TRANSFER_WRITE_BIT : 0) |
         ((stages & kComputeStage) != 0 ? VK_ACCESS_SHADER_WRITE_BIT : 0);
}

}  // namespace

Gpu::Gpu(const Adapter& from)
    : adapter(from), device(adapter.create_device()), pipelines(adapter, device) {
  vk().GetDeviceQueue(device, adapter.queue_family, 0, &queue_);
  const VkCommandPoolCreateInfo pool{.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                     .queueFamilyIndex = adapter.queue_family};
  expect_success(vk().CreateCommandPool(device, &pool, nullptr, &command_pool), "opening a queue");
  const VkFenceCreateInfo fence{VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
  expect_success(vk().CreateFence(device, &fence, nullptr, &fence_), "opening a queue");
}

void Gpu::run(std::span<const Commands> submits) {
  VkResult result = loss_;
  if (result == VK_SUCCESS) result = vk().ResetFences(device, 1, &fence_);
  for (size_t index = 0; index < submits.size() && result == VK_SUCCESS; ++index) {
    VkCommandBuffer commands = submits[index].handle();
    const VkSubmitInfo submit{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                              .commandBufferCount = 1,
                              .pCommandBuffers = &commands};
    const bool is_last = index + 1 == submits.size();
    result = vk().QueueSubmit(queue_, 1, &submit, is_last ? fence_ : VK_NULL_HANDLE);
  }
  if (result == VK_SUCCESS) result = wait();
  // Nothing may still be running when the caller frees its buffers.
  if (result != VK_SUCCESS) vk().QueueWaitIdle(queue_);
  if (result == VK_ERROR_DEVICE_LOST) loss_ = result;
  expect_success(result, "running commands");
}

// A token is polled for, to save the time that waking a thread takes. A software device needs the
// core more.
VkResult Gpu::wait() const {
  using Clock = std::chrono::steady_clock;
  const auto end = Clock::now() + std::chrono::milliseconds(adapter.is_software() ? 0 : 10);
  while (Clock::now() < end) {
    if (const VkResult status = vk().GetFenceStatus(device, fence_); status != VK_NOT_READY)
      return status;
  }
  return vk().WaitForFences(device, 1, &fence_, VK_TRUE, UINT64_MAX);
}

GpuBuffer::GpuBuffer(Gpu& gpu, size_t size, Residence residence, std::string_view purpose)
    : parts_(std::make_unique<Parts>()), size_(size) {
  parts_->device = gpu.device;
  const std::string action = text("making room for ", purpose, " (", (size >> 20) + 1, " MiB)");
  if (size > gpu.adapter.largest_allocation) expect_success(VK_ERROR_OUT_OF_DEVICE_MEMORY, action);
  const bool local = residence == Residence::device;
  VkBufferCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
      .size = size,
      .usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT};
  if (local)
    info.usage |= VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT;
  // A call that fails leaves its result undefined.
  VkBuffer buffer = VK_NULL_HANDLE;
  expect_success(vk().CreateBuffer(gpu.device, &info, nullptr, &buffer), action);
  parts_->buffer = buffer;

  VkMemoryRequirements needs;
  vk().GetBufferMemoryRequirements(gpu.device, handle(), &needs);
  const VkMemoryAllocateFlagsInfo addressed{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
                                            .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
  const VkMemoryAllocateInfo allocation{
      VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, local ? &addressed : nullptr, needs.size,
      choose_memory_type(gpu.adapter, needs.memoryTypeBits, residence)};
  VkDeviceMemory memory = VK_NULL_HANDLE;
  expect_success(vk().AllocateMemory(gpu.device, &allocation, nullptr, &memory), action);
  parts_->memory = memory;
  expect_success(vk().BindBufferMemory(gpu.device, handle(), memory, 0), action);
  if (!local) expect_success(vk().MapMemory(gpu.device, memory, 0, size, 0, &mapped_), action);
}

// NOLINTNEXTLINE(bugprone-exception-escape): vk() throws only on its first call
GpuBuffer::Parts::~Parts() {
  vk().DestroyBuffer(device, buffer, nullptr);
  vk().FreeMemory(device, memory, nullptr);
}

Address GpuBuffer::address() const {
  const VkBufferDeviceAddressInfo info{.sType = VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO,
                                       .buffer = handle()};
  return vk().GetBufferDeviceAddress(parts_->device, &info);
}

Commands::Commands(Gpu& gpu) : handle_(nullptr, {&gpu}) {
  const VkCommandBufferAllocateInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                         .commandPool = gpu.command_pool,
                                         .commandBufferCount = 1};
  VkCommandBuffer made = VK_NULL_HANDLE;
  expect_success(vk().AllocateCommandBuffers(gpu.device, &info, &made), "recording commands");
  handle_.reset(made);
  const VkCommandBufferBeginInfo begin{VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
  expect_success(vk().BeginCommandBuffer(made, &begin), "recording commands");
}

void Commands::Release::operator()(VkCommandBuffer old) const {
  const std::scoped_lock lock(gpu->mutex);
  vk().FreeCommandBuffers(gpu->device, gpu->command_pool, 1, &old);
}

void Commands::barrier(VkPipelineStageFlags before, VkPipelineStageFlags after) const {
  const VkMemoryBarrier memory{.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                               .srcAccessMask = writes_of(before),
                               .dstAccessMask = reads_of(after) | writes_of(after)};
  vk().CmdPipelineBarrier(handle(), before, after, 0, 1, &memory, 0, nullptr, 0, nullptr);
}

void Commands::copy(const GpuBuffer& from, const GpuBuffer& to, VkBufferCopy range) const {
  if (range.size != 0) vk().CmdCopyBuffer(handle(), from.handle(), to.handle(), 1, &range);
}

// Older validation layers check the synchronization of only the plain command.
void Commands::dispatch(const Groups& first, const Groups& count) const {
  if (first == Groups{}) {
    vk().CmdDispatch(handle(), narrow(count[0]), narrow(count[1]), narrow(count[2]));
  } else {
    vk().CmdDispatchBase(handle(), narrow(first[0]), narrow(first[1]), narrow(first[2]),
                         narrow(count[0]), narrow(count[1]), narrow(count[2]));
  }
}

void Commands::end() const {
  expect_success(vk().EndCommandBuffer(handle()), "recording commands");
}

}  // namespace tensai::vulkan
