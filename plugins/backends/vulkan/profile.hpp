// The device's time for each kind of dispatch, which TENSAI_VULKAN_PROFILE asks for.
#pragma once

#include "schedule.hpp"

namespace tensai::vulkan {

// Of one schedule. It prints its table on stderr when it is destroyed.
class Profile {
 public:
  // Null unless a profile is wanted and the device has a clock.
  static std::unique_ptr<Profile> if_wanted(Gpu& gpu, const Schedule& schedule,
                                            const BatchShape& shape);

  Profile(Gpu& gpu, const Schedule& schedule, const BatchShape& shape);
  Profile(const Profile&) = delete;
  ~Profile();

  // Records a reading of the clock once so many launches have ended. Zero comes first.
  void mark(const Commands& commands, size_t launches) const;
  // After each run.
  void collect();

 private:
  Gpu& gpu_;
  std::string title_;
  std::vector<std::string> labels_;  // of each launch
  std::vector<double> least_;        // of each launch's times, in nanoseconds
  size_t runs_ = 0;
  VkQueryPool readings_ = VK_NULL_HANDLE;
};

}  // namespace tensai::vulkan
