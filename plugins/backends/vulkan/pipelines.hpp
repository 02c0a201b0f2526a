#pragma once

#include <map>

#include "adapter.hpp"
#include "shaders.hpp"

namespace tensai::vulkan {

// A shader with its specialization constants, which are numbered from 3.
struct Variant {
  std::string_view shader;
  uint32_t threads = 128;
  std::vector<uint32_t> constants;

  auto operator<=>(const Variant&) const = default;
};

inline constexpr uint32_t kParameterBytes = 128;  // the least that Vulkan allows

// Pipelines, made on first use, all with one layout.
class Pipelines {
 public:
  Pipelines(const Adapter& adapter, VkDevice device);

  VkPipelineLayout layout() const { return layout_; }
  VkPipeline find(const Variant& variant);

  // Starts from what the driver compiled in earlier runs. Only the first folder counts.
  void open_cache(const std::string& folder);
  // Does nothing unless pipelines were made. A cache that cannot be written is no error.
  void save_cache();

 private:
  VkPipeline create(const Variant& variant) const;

  const Adapter& adapter_;
  VkDevice device_;
  VkPipelineLayout layout_ = VK_NULL_HANDLE;
  VkPipelineCache cache_ = VK_NULL_HANDLE;
  std::string cache_path_;
  size_t saved_bytes_ = 0;
  size_t saved_pipelines_ = 0;
  std::map<Variant, VkPipeline> made_;
};

}  // namespace tensai::vulkan
