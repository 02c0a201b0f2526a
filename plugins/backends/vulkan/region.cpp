#include "region.hpp"

namespace tensai::vulkan {
namespace {

constexpr size_t kMostRecordings = 32;

// Drivers reset a GPU whose submit takes two seconds or so. These should take under half a second
// on the slowest device of each kind.
double products_a_submit(const Adapter& adapter) {
  if (adapter.is_software()) return 5e7;
  return (adapter.is_discrete() ? 1e11 : 1e10) * (adapter.matrix ? 4 : 1);
}

// One more than the highest page in the batch.
size_t pages_in_use(const Batch& batch, uint32_t table, bool recurrent) {
  size_t count = 0;
  for (size_t sequence = 0; sequence < batch.sequences; ++sequence) {
    const size_t end = batch.first_rows[sequence + 1];
    const size_t length = recurrent ? 1 + end - batch.first_rows[sequence]
                                    : batch.positions[end - 1] / kPageTokens + 1;
    for (const uint32_t page : std::span(page_table(batch, table, sequence), length)) {
      if (page != TENSAI_NO_PAGE) count = std::max(count, page + size_t{1});
    }
  }
  return count;
}

}  // namespace

RegionStep::RegionStep(std::span<const Node> nodes, const Program& program, Gpu& gpu,
                       std::shared_ptr<Workspace> workspace)
    : gpu_(gpu),
      workspace_(std::move(workspace)),
      resources_(nodes, program, gpu),
      some_rows_(nodes, program, false),
      all_rows_(nodes, program, true) {
  for (const auto& [id, value] : some_rows_.entries) uses(id);
  for (const auto& [id, value] : some_rows_.exits) uses(id);
}

void RegionStep::run(const Batch& batch, size_t /*task*/, std::byte* /*scratch*/) {
  const std::scoped_lock lock(gpu_.mutex);
  reserve_pages(batch);
  const Recording& recording = recording_for(BatchShape::of(batch));
  const Schedule& schedule = recording.schedule;
  if (recording.submits.empty()) return;
  std::byte* staging = workspace_->staging.data();
  for (const Storage& storage : schedule.storage) {
    if (storage.fill) storage.fill(batch, staging + storage.offset);
  }
  gpu_.run(recording.submits);
  if (recording.profile) recording.profile->collect();
  for (const Download& download : schedule.downloads)
    download.drain(batch, staging + download.offset);
}

void RegionStep::reserve_pages(const Batch& batch) {
  std::map<uint32_t, size_t> counts;
  for (const auto& [id, bound] : resources_.states) {
    const auto [entry, is_new] = counts.try_emplace(bound.table);
    if (is_new) entry->second = pages_in_use(batch, bound.table, bound.state->is_recurrent());
    bound.state->reserve(entry->second);
  }
}

void RegionStep::reserve_workspace(const Schedule& schedule) {
  const auto reserve = [&](GpuBuffer& buffer, size_t bytes, Residence residence) {
    if (bytes <= buffer.size()) return;
    ++gpu_.moves;
    buffer = {};  // first, since both might not fit
    buffer = GpuBuffer(gpu_, round_up(bytes, size_t{1} << 20), residence, "a step's activations");
  };
  reserve(workspace_->activations, schedule.workspace_bytes, Residence::device);
  reserve(workspace_->staging, schedule.staging_bytes, Residence::host);
}

RegionStep::Recording& RegionStep::recording_for(const BatchShape& shape) {
  if (!recordings_.contains(shape)) {
    if (recordings_.size() == kMostRecordings) {
      recordings_.erase(std::ranges::min_element(
          recordings_, {}, [](const auto& entry) { return entry.second.last_use; }));
    }
    const Wiring& wiring = shape.outputs == shape.rows ? all_rows_ : some_rows_;
    Recording made{lower(wiring, resources_, gpu_.adapter, shape)};
    made.profile = Profile::if_wanted(gpu_, made.schedule, shape);
    recordings_.emplace(shape, std::move(made));
  }
  Recording& recording = recordings_.at(shape);
  recording.last_use = ++uses_;
  if (recording.moves != gpu_.moves) {
    reserve_workspace(recording.schedule);
    recording.submits = record(recording.schedule, recording.profile.get());
    recording.moves = gpu_.moves;
    gpu_.pipelines.save_cache();
  }
  return recording;
}

std::vector<Commands> RegionStep::record(const Schedule& schedule, const Profile* profile) {
  std::vector<Commands> submits;
  if (schedule.launches.empty() && schedule.downloads.empty()) return submits;
  const auto& [activations, staging] = *workspace_;
  constexpr VkPipelineStageFlags kBoth = kTransferStage | kComputeStage;
  submits.emplace_back(gpu_).barrier(kBoth, kTransferStage);
  submits.back().copy(staging, activations, {0, 0, schedule.upload_bytes});
  submits.back().barrier(kBoth, kComputeStage);

  const double limit = products_a_submit(gpu_.adapter);
  size_t stage = 1;
  double matmuls = 0;
  size_t ended = 0;
  if (profile != nullptr) profile->mark(submits.back(), ended);
  for (const Launch& launch : schedule.launches) {
    // What is too much for one submit, such as attention to a long context, is cut along an axis.
    const size_t axis = std::ranges::max_element(launch.groups) - launch.groups.begin();
    const size_t length = launch.groups[axis];
    const size_t piece = divide_up(length, static_cast<size_t>(launch.matmuls / limit) + 1);
    for (size_t done = 0; done < length; done += piece) {
      Groups first{};
      Groups count = launch.groups;
      first[axis] = done;
      count[axis] = std::min(piece, length - done);
      const double share = launch.matmuls * narrow(count[axis]) / narrow(length);
      if (matmuls != 0 && matmuls + share > limit) {
        submits.back().end();
        submits.emplace_back(gpu_);
        matmuls = 0;
      }
      matmuls += share;
      // The pieces write apart, but into one range, which is all that validation can see.
      if (launch.stage != stage || done != 0) submits.back().barrier(kComputeStage, kComputeStage);
      stage = launch.stage;
      bind(schedule, launch, submits.back());
      submits.back().dispatch(first, count);
    }
    if (profile != nullptr) profile->mark(submits.back(), ++ended);
  }

  const Commands& last = submits.back();
  last.barrier(kBoth, kTransferStage);
  for (const Download& download : schedule.downloads) {
    const Storage& storage = schedule.storage[download.slot];
    last.copy(activations, staging, {storage.offset, download.offset, storage.bytes});
  }
  last.barrier(kTransferStage, VK_PIPELINE_STAGE_HOST_BIT);
  last.end();
  return submits;
}

void RegionStep::bind(const Schedule& schedule, const Launch& launch, const Commands& commands) {
  const VkPhysicalDeviceLimits& limits = gpu_.adapter.properties.limits;
  const auto expect_within = [&](size_t needed, size_t limit, const char* what) {
    if (needed <= limit) return;
    throw Error(text("a step needs ", needed, " ", what, " for ", launch.variant.shader,
                     " and this GPU allows ", limit, ": lower -chunk, or use -cpu"));
  };
  std::array<VkDescriptorBufferInfo, kMostReads + kMostWrites> ranges{};
  std::vector<VkWriteDescriptorSet> bindings;
  const auto add = [&](uint32_t binding, std::span<const Slot> slots) {
    for (const Slot slot : slots) {
      const Storage& storage = schedule.storage[slot];
      const bool is_state = storage.pages != nullptr;
      const GpuBuffer& buffer = is_state ? storage.pages->buffer() : workspace_->activations;
      ranges[binding] = {buffer.handle(), storage.offset, is_state ? buffer.size() : storage.bytes};
      expect_within(ranges[binding].range, limits.maxStorageBufferRange, "bytes in one buffer");
      bindings.push_back({.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                          .dstBinding = binding,
                          .descriptorCount = 1,
                          .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                          .pBufferInfo = &ranges[binding]});
      ++binding;
    }
  };
  add(0, launch.reads);
  add(kMostReads, launch.writes);
  for (size_t axis = 0; axis < launch.groups.size(); ++axis)
    expect_within(launch.groups[axis], limits.maxComputeWorkGroupCount[axis], "workgroups");

  VkCommandBuffer handle = commands.handle();
  VkPipelineLayout layout = gpu_.pipelines.layout();
  vk().CmdBindPipeline(handle, VK_PIPELINE_BIND_POINT_COMPUTE, gpu_.pipelines.find(launch.variant));
  vk().CmdPushDescriptorSetKHR(handle, VK_PIPELINE_BIND_POINT_COMPUTE, layout, 0,
                               narrow(bindings.size()), bindings.data());
  vk().CmdPushConstants(handle, layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, kParameterBytes,
                        launch.parameters.data());
}

}  // namespace tensai::vulkan
