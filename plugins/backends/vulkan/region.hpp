#pragma once

#include "lowering.hpp"
#include "profile.hpp"

namespace tensai::vulkan {

// Memory for one step at a time, which all regions on a device share.
struct Workspace {
  GpuBuffer activations;
  GpuBuffer staging;
};

// A region as one step: copy in, replay the commands for this shape of batch, copy out.
class RegionStep final : public Step {
 public:
  RegionStep(std::span<const Node> nodes, const Program& program, Gpu& gpu,
             std::shared_ptr<Workspace> workspace);

  Work prepare(const Batch& /*batch*/) override { return {.tasks = 1}; }
  void run(const Batch& batch, size_t task, std::byte* scratch) override;

 private:
  struct Recording {
    Schedule schedule;
    std::unique_ptr<Profile> profile;
    std::vector<Commands> submits;
    size_t moves = SIZE_MAX;  // the GPU's count when the commands were recorded
    size_t last_use = 0;
  };

  void reserve_pages(const Batch& batch);
  void reserve_workspace(const Schedule& schedule);
  Recording& recording_for(const BatchShape& shape);
  std::vector<Commands> record(const Schedule& schedule, const Profile* profile);
  void bind(const Schedule& schedule, const Launch& launch, const Commands& commands);

  Gpu& gpu_;
  std::shared_ptr<Workspace> workspace_;
  Resources resources_;
  Wiring some_rows_;
  Wiring all_rows_;
  std::map<BatchShape, Recording> recordings_;
  size_t uses_ = 0;
};

}  // namespace tensai::vulkan
