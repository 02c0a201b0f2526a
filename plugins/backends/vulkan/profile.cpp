#include "profile.hpp"

#include <cmath>
#include <cstdio>

namespace tensai::vulkan {

std::unique_ptr<Profile> Profile::if_wanted(Gpu& gpu, const Schedule& schedule,
                                            const BatchShape& shape) {
  const char* setting = std::getenv("TENSAI_VULKAN_PROFILE");
  const bool is_wanted = setting != nullptr && std::string_view(setting) == "1";
  if (!is_wanted || !gpu.adapter.properties.limits.timestampComputeAndGraphics) return nullptr;
  return std::make_unique<Profile>(gpu, schedule, shape);
}

Profile::Profile(Gpu& gpu, const Schedule& schedule, const BatchShape& shape)
    : gpu_(gpu),
      title_(text("rows ", shape.rows, ", sequences ", shape.sequences, ", positions up to ",
                  shape.pages * kPageTokens)),
      least_(schedule.launches.size(), INFINITY) {
  for (const Launch& launch : schedule.launches) {
    labels_.push_back(text(launch.variant.shader, launch.detail, ", ", element_count(launch.groups),
                           " workgroups of ", launch.variant.threads));
  }
  const VkQueryPoolCreateInfo info{.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                   .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                   .queryCount = narrow(labels_.size() + 1)};
  expect_success(vk().CreateQueryPool(gpu.device, &info, nullptr, &readings_), "profiling");
}

// NOLINTNEXTLINE(bugprone-exception-escape): vk() throws only on its first call
Profile::~Profile() {
  vk().DestroyQueryPool(gpu_.device, readings_, nullptr);
  if (runs_ == 0) return;
  struct Kind {
    size_t count = 0;
    double microseconds = 0;
  };
  std::map<std::string, Kind> kinds;
  double total = 0;
  for (size_t index = 0; index < labels_.size(); ++index) {
    Kind& kind = kinds[labels_[index]];
    ++kind.count;
    kind.microseconds += least_[index] / 1000;
    total += least_[index] / 1000;
  }
  std::fprintf(stderr, "%s: %.0f us, each dispatch at its best of %zu\n  share  count   us each\n",
               title_.c_str(), total, runs_);
  for (const auto& [label, kind] : kinds) {
    std::fprintf(stderr, "%6.1f%% %6zu %9.1f  %s\n", 100 * kind.microseconds / total, kind.count,
                 kind.microseconds / static_cast<double>(kind.count), label.c_str());
  }
}

void Profile::mark(const Commands& commands, size_t launches) const {
  if (launches == 0)
    vk().CmdResetQueryPool(commands.handle(), readings_, 0, narrow(labels_.size() + 1));
  commands.barrier(kComputeStage, kComputeStage);
  vk().CmdWriteTimestamp(commands.handle(), VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, readings_,
                         narrow(launches));
}

void Profile::collect() {
  std::vector<uint64_t> ticks(labels_.size() + 1);
  expect_success(vk().GetQueryPoolResults(gpu_.device, readings_, 0, narrow(ticks.size()),
                                          std::span(ticks).size_bytes(), ticks.data(),
                                          sizeof(uint64_t), VK_QUERY_RESULT_64_BIT),
                 "profiling");
  const double period = gpu_.adapter.properties.limits.timestampPeriod;
  for (size_t index = 0; index < least_.size(); ++index) {
    const auto elapsed = static_cast<double>(ticks[index + 1] - ticks[index]);
    least_[index] = std::min(least_[index], period * elapsed);
  }
  ++runs_;
}

}  // namespace tensai::vulkan
