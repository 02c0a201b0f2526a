#include "pipelines.hpp"

#include <unistd.h>

#include <cstdio>
#include <fstream>

#include "tensai/error.hpp"

namespace tensai::vulkan {
namespace {

size_t hash_of(std::string_view bytes) { return std::hash<std::string_view>()(bytes); }

// Drivers trust a cache's contents, so the file starts with their hash.
std::string read_cache(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  size_t hash = 0;
  file.read(reinterpret_cast<char*>(&hash), sizeof hash);
  std::string contents = text(file.rdbuf());
  return hash == hash_of(contents) ? contents : "";
}

}  // namespace

Pipelines::Pipelines(const Adapter& adapter, VkDevice device) : adapter_(adapter), device_(device) {
  VkDescriptorSetLayoutBinding bindings[kMostReads + kMostWrites];
  for (uint32_t index = 0; index < std::size(bindings); ++index)
    bindings[index] = {index, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1, VK_SHADER_STAGE_COMPUTE_BIT};
  const VkDescriptorSetLayoutCreateInfo set_info{
      .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
      .flags = VK_DESCRIPTOR_SET_LAYOUT_CREATE_PUSH_DESCRIPTOR_BIT_KHR,
      .bindingCount = std::size(bindings),
      .pBindings = bindings};
  VkDescriptorSetLayout set = VK_NULL_HANDLE;
  expect_success(vk().CreateDescriptorSetLayout(device, &set_info, nullptr, &set), "opening a GPU");
  const VkPushConstantRange range{VK_SHADER_STAGE_COMPUTE_BIT, 0, kParameterBytes};
  const VkPipelineLayoutCreateInfo info{.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                        .setLayoutCount = 1,
                                        .pSetLayouts = &set,
                                        .pushConstantRangeCount = 1,
                                        .pPushConstantRanges = &range};
  expect_success(vk().CreatePipelineLayout(device, &info, nullptr, &layout_), "opening a GPU");
}

VkPipeline Pipelines::find(const Variant& variant) {
  const auto found = made_.find(variant);
  return found != made_.end() ? found->second
                              : made_.emplace(variant, create(variant)).first->second;
}

VkPipeline Pipelines::create(const Variant& variant) const {
  const std::string action = text("compiling the shader ", variant.shader);
  const std::vector<uint32_t> code =
      with_matrix_types(shader_code(variant.shader), adapter_.matrix);
  const VkShaderModuleCreateInfo source{.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                        .codeSize = 4 * code.size(),
                                        .pCode = code.data()};
  VkShaderModule module = VK_NULL_HANDLE;
  expect_success(vk().CreateShaderModule(device_, &source, nullptr, &module), action);

  std::vector<uint32_t> values = variant.constants;
  values.insert(values.begin(), {variant.threads, variant.threads, adapter_.subgroup_size});
  std::vector<VkSpecializationMapEntry> entries(values.size());
  for (uint32_t id = 0; id < entries.size(); ++id) entries[id] = {id, 4 * id, 4};
  const VkSpecializationInfo constants{static_cast<uint32_t>(entries.size()), entries.data(),
                                       4 * values.size(), values.data()};
  const VkPipelineShaderStageRequiredSubgroupSizeCreateInfo subgroup{
      .sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO,
      .requiredSubgroupSize = adapter_.subgroup_size};
  const VkComputePipelineCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
      .flags = VK_PIPELINE_CREATE_DISPATCH_BASE_BIT,
      .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                .pNext = adapter_.sets_subgroup_size ? &subgroup : nullptr,
                .flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT,
                .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                .module = module,
                .pName = "main",
                .pSpecializationInfo = &constants},
      .layout = layout_};
  VkPipeline pipeline = VK_NULL_HANDLE;
  const VkResult result =
      vk().CreateComputePipelines(device_, cache_, 1, &info, nullptr, &pipeline);
  vk().DestroyShaderModule(device_, module, nullptr);
  expect_success(result, action);
  return pipeline;
}

void Pipelines::open_cache(const std::string& folder) {
  if (folder.empty() || cache_ != VK_NULL_HANDLE) return;
  const VkPhysicalDeviceProperties& device = adapter_.properties;
  const std::string driver(std::begin(device.pipelineCacheUUID),
                           std::end(device.pipelineCacheUUID));
  cache_path_ = text(folder, "/vulkan-", std::hex, device.vendorID, "-", device.deviceID, "-",
                     hash_of(driver), ".pipelines");
  const std::string contents = read_cache(cache_path_);
  saved_bytes_ = contents.size();
  const VkPipelineCacheCreateInfo info{.sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
                                       .initialDataSize = contents.size(),
                                       .pInitialData = contents.data()};
  expect_success(vk().CreatePipelineCache(device_, &info, nullptr, &cache_),
                 "reading " + cache_path_);
}

void Pipelines::save_cache() {
  if (cache_ == VK_NULL_HANDLE || saved_pipelines_ == made_.size()) return;
  saved_pipelines_ = made_.size();
  size_t size = 0;
  if (vk().GetPipelineCacheData(device_, cache_, &size, nullptr) != VK_SUCCESS) return;
  if (size == saved_bytes_) return;
  saved_bytes_ = size;
  std::string contents(size, '\0');
  if (vk().GetPipelineCacheData(device_, cache_, &size, contents.data()) != VK_SUCCESS) return;
  contents.resize(size);

  const std::string temporary = text(cache_path_, ".", getpid());
  const size_t hash = hash_of(contents);
  std::ofstream file(temporary, std::ios::binary);
  file.write(reinterpret_cast<const char*>(&hash), sizeof hash) << contents;
  file.close();
  if (!file || std::rename(temporary.c_str(), cache_path_.c_str()) != 0)
    std::remove(temporary.c_str());
}

}  // namespace tensai::vulkan
