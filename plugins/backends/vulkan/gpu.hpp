// An opened device: its queue, memory and command buffers.
#pragma once

#include <array>
#include <memory>
#include <mutex>
#include <span>

#include "adapter.hpp"
#include "pipelines.hpp"

namespace tensai::vulkan {

class Commands;

using Groups = std::array<size_t, 3>;

constexpr uint32_t narrow(size_t value) { return static_cast<uint32_t>(value); }

// Like the instance, it is never closed. Hold `mutex` around every use: the engines that share a
// device may run on different threads.
class Gpu {
 public:
  explicit Gpu(const Adapter& from);

  // Submits each in turn and waits for the last.
  void run(std::span<const Commands> submits);

  const Adapter adapter;
  VkDevice device;
  VkCommandPool command_pool = VK_NULL_HANDLE;
  Pipelines pipelines;
  std::recursive_mutex mutex;
  size_t moves = 0;  // of buffers that recorded commands may refer to

 private:
  VkResult wait() const;

  VkQueue queue_ = VK_NULL_HANDLE;
  VkFence fence_ = VK_NULL_HANDLE;
  VkResult loss_ = VK_SUCCESS;
};

enum class Residence { device, host };

class GpuBuffer {
 public:
  GpuBuffer() = default;
  // `purpose` completes "while making room for".
  GpuBuffer(Gpu& gpu, size_t size, Residence residence, std::string_view purpose);

  VkBuffer handle() const { return parts_->buffer; }
  size_t size() const { return size_; }
  Address address() const;
  // In the host's memory only. Needs no flush.
  std::byte* data() const { return static_cast<std::byte*>(mapped_); }

 private:
  struct Parts {
    VkDevice device;
    VkBuffer buffer = VK_NULL_HANDLE;
    VkDeviceMemory memory = VK_NULL_HANDLE;
    ~Parts();
  };

  std::unique_ptr<Parts> parts_;
  size_t size_ = 0;
  void* mapped_ = nullptr;
};

// A command buffer, which can be run any number of times after `end`.
class Commands {
 public:
  explicit Commands(Gpu& gpu);

  VkCommandBuffer handle() const { return handle_.get(); }
  // Orders everything before, in earlier submits too, with everything after.
  void barrier(VkPipelineStageFlags before, VkPipelineStageFlags after) const;
  void copy(const GpuBuffer& from, const GpuBuffer& to, VkBufferCopy range) const;
  void dispatch(const Groups& first, const Groups& count) const;
  void end() const;

 private:
  struct Release {
    Gpu* gpu;
    void operator()(VkCommandBuffer old) const;
  };

  std::unique_ptr<VkCommandBuffer_T, Release> handle_;
};

inline constexpr VkPipelineStageFlags kTransferStage = VK_PIPELINE_STAGE_TRANSFER_BIT;
inline constexpr VkPipelineStageFlags kComputeStage = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT;

// Records transfers, after all earlier work, and runs them.
template <class Record>
void transfer_now(Gpu& gpu, Record record) {
  const Commands commands(gpu);
  commands.barrier(kTransferStage | kComputeStage, kTransferStage);
  record(commands);
  commands.end();
  gpu.run({&commands, 1});
}

}  // namespace tensai::vulkan
