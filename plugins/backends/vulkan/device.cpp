// The Vulkan backend: one device for each GPU.
#include "packing.hpp"
#include "region.hpp"
#include "tensai/encodings.hpp"

namespace tensai::vulkan {
namespace {

// For the pipelines, activations beyond the host's estimate, and a state's old pages while it
// grows.
constexpr size_t kReservedBytes = size_t{384} << 20;

class VulkanDevice final : public Device {
 public:
  explicit VulkanDevice(Adapter adapter) : adapter_(std::move(adapter)) {}

  DeviceInfo info() const override {
    const size_t reserved = std::min(kReservedBytes, adapter_.free_bytes / 2);
    return {.name = adapter_.properties.deviceName,
            .memory_bytes = std::max<size_t>(adapter_.free_bytes - reserved, 1),
            .kind = static_cast<uint32_t>(adapter_.is_discrete()   ? TENSAI_DEVICE_DISCRETE_GPU
                                          : adapter_.is_software() ? TENSAI_DEVICE_SOFTWARE_GPU
                                                                   : TENSAI_DEVICE_SHARED_GPU),
            .revision = adapter_.revision.c_str()};
  }

  bool claims(const Node& node) const override {
    return can_lower(node) && std::ranges::all_of(node.inputs(), [&](const Operand* input) {
             return input->kind != Kind::weight ||
                    weight_bytes(node, *input) <= adapter_.largest_allocation;
           });
  }

  Layout layout(const Node& node, const Operand& weight) const override {
    if (!is_matrix_of(node, weight)) return {};
    return {"vulkan-panels/1", kPanelRows,
            find_packing(weight.encoding)->panel_bytes(weight.width())};
  }

  void pack(const Operand& weight, const std::byte* rows, size_t row_count,
            std::byte* packed) const override {
    const Packing& packing = *find_packing(weight.encoding);
    const size_t row_bytes = find_encoding(weight.encoding)->bytes(weight.width());
    for (size_t row = 0; row < row_count; ++row)
      packing.pack_row(packing.format, rows + row * row_bytes, weight.width(), row, packed);
  }

  size_t page_bytes(const Node& node) const override { return GpuPages::page_bytes(node); }

  std::unique_ptr<State> create_state(const Node& node, size_t capacity) override {
    return std::make_unique<GpuPages>(gpu(), node, capacity);
  }

  void compile(std::span<const Node> nodes, Program& program) override {
    const std::scoped_lock lock(gpu().mutex);
    gpu().pipelines.open_cache(program.cache_folder());
    std::shared_ptr<Workspace> workspace = workspace_.lock();
    if (workspace == nullptr) workspace_ = workspace = std::make_shared<Workspace>();
    program.add_step<RegionStep>(nodes, program, gpu(), std::move(workspace));
  }

 private:
  // Opened only once it has something to do.
  Gpu& gpu() { return gpu_ ? *gpu_ : gpu_.emplace(adapter_); }

  Adapter adapter_;
  std::optional<Gpu> gpu_;
  std::weak_ptr<Workspace> workspace_;
};

Devices find_devices() {
  Devices devices;
  for (Adapter& adapter : find_adapters())
    devices.push_back(std::make_unique<VulkanDevice>(std::move(adapter)));
  return devices;
}

}  // namespace
}  // namespace tensai::vulkan

TENSAI_BACKEND(tensai::vulkan::find_devices);
