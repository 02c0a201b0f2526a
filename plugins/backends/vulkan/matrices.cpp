#include "matrices.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "adapter.hpp"

namespace tensai::vulkan {
namespace {

constexpr uint32_t kSubgroupScope = 3;

// VkCooperativeMatrixPropertiesKHR.
struct OfferedMatrix {
  uint32_t type = 1000506001;
  void* next = nullptr;
  MatrixShape shape;
  std::array<uint32_t, 4> elements{};  // of both factors, the addend and the result
  VkBool32 saturates = VK_FALSE;
  uint32_t scope = 0;
};

// A SPIR-V instruction starts with its length in words and its opcode.
constexpr uint32_t instruction(uint32_t words, uint32_t opcode) { return words << 16 | opcode; }
constexpr size_t kHeaderWords = 5;
constexpr size_t kNextIdWord = 3;
constexpr uint32_t kOpTypeVoid = 19;
constexpr uint32_t kOpTypeInt = 21;
constexpr uint32_t kOpTypeFloat = 22;
constexpr uint32_t kOpConstant = 43;
constexpr uint32_t kOpTypeMatrix = 4456;

}  // namespace

MatrixShape choose_matrix_shape(VkPhysicalDevice device, uint32_t subgroup_size) {
  VkPhysicalDeviceVulkan11Features storage{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES};
  VkPhysicalDeviceVulkan12Features types{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES,
                                         &storage};
  MatrixFeatures own{.next = &types};
  VkPhysicalDeviceFeatures2 features{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, &own};
  vk().GetPhysicalDeviceFeatures2(device, &features);
  if (!own.matrices || !types.shaderFloat16 || !storage.storageBuffer16BitAccess) return {};

  const auto list = reinterpret_cast<VkResult (*)(VkPhysicalDevice, uint32_t*, OfferedMatrix*)>(
      vk().find(vk().instance, "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR"));
  const std::vector<OfferedMatrix> offered = list_of(OfferedMatrix{}, list, device);
  constexpr std::array<uint32_t, 4> kHalvesIntoFloats = {0, 0, 1, 1};
  // NVIDIA's and AMD's, Intel's, and the software device's.
  for (const MatrixShape shape : {MatrixShape{16, 16, 16}, {8, 16, 16}, {8, 8, 8}}) {
    // The shaders divide a tile evenly among subgroups, and a matrix's rows among their threads.
    if (subgroup_size < shape.m * shape.n / 8 || subgroup_size > 4 * shape.m) continue;
    const bool is_offered = std::ranges::any_of(offered, [&](const OfferedMatrix& each) {
      return each.shape == shape && each.elements == kHalvesIntoFloats &&
             each.scope == kSubgroupScope;
    });
    if (is_offered) return shape;
  }
  return {};
}

std::vector<uint32_t> with_matrix_types(std::span<const uint32_t> code, const MatrixShape& shape) {
  std::vector<std::span<const uint32_t>> numbers;  // their types, which the matrices must follow
  std::vector<std::span<const uint32_t>> others;
  uint32_t unsigned_type = 0;
  std::map<uint32_t, uint32_t> float_types;  // by bits
  for (size_t at = kHeaderWords; at < code.size(); at += code[at] >> 16) {
    const std::span words = code.subspan(at, code[at] >> 16);
    const uint32_t opcode = words[0] & 0xffff;
    if (opcode == kOpTypeFloat) float_types[words[2]] = words[1];
    if (opcode == kOpTypeInt && words[2] == 32 && words[3] == 0) unsigned_type = words[1];
    (opcode == kOpTypeFloat || opcode == kOpTypeInt ? numbers : others).push_back(words);
  }

  std::vector<uint32_t> whole(code.begin(), code.begin() + kHeaderWords);
  const auto append = [&](std::span<const uint32_t> words) {
    whole.insert(whole.end(), words.begin(), words.end());
  };
  const auto constant = [&](uint32_t value) {
    const uint32_t id = whole[kNextIdWord]++;
    append(std::array{instruction(4, kOpConstant), unsigned_type, id, value});
    return id;
  };
  for (const std::span<const uint32_t> words : others) {
    // The compiler declares this type before any other.
    if (words[0] == instruction(2, kOpTypeVoid)) std::ranges::for_each(numbers, append);
    if (words[0] != instruction(3, kOpTypeMatrix)) {
      append(words);
      continue;
    }
    enum Use : uint8_t { kLeft, kRight, kSums };
    const uint32_t use = words[2];
    append(std::array{instruction(7, kOpTypeMatrix), words[1],
                      float_types.at(use == kSums ? 32 : 16), constant(kSubgroupScope),
                      constant(use == kRight ? shape.k : shape.m),
                      constant(use == kLeft ? shape.k : shape.n), constant(use)});
  }
  return whole;
}

}  // namespace tensai::vulkan
