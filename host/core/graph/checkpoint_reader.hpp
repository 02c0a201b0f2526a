#pragma once

#include <set>

#include "host/core/graph/unread_settings.hpp"
#include "host/core/graph/weight.hpp"
#include "tensai/abi/family.h"

namespace tensai {

// Answers a family's questions about a checkpoint, in whichever spelling its container uses.
class CheckpointReader {
 public:
  explicit CheckpointReader(const Checkpoint& checkpoint) : checkpoint_(&checkpoint) {}

  bool is_gguf() const { return checkpoint_->container() == Container::gguf; }

  std::string_view architecture() const { return checkpoint_->architecture(); }

  Argument setting(tensai_name key);
  Argument tensor_shape(tensai_name name);
  Argument read_tensor(tensai_name name);
  // The recipe that a `weight` node states, in the stored encoding.
  Weight weight(const Node& node);

  // Counts the tensors whose names start so as read.
  void ignore_tensors(std::string_view prefix);
  bool has_read(const Tensor& tensor) const { return read_.contains(&tensor); }
  // A GGUF holds only what its model needs, so a tensor left over means that it would run wrongly.
  void refuse_unread_tensors() const;
  std::vector<UnreadSetting> unread_settings(const std::string& prefix) const {
    return find_unread_settings(*checkpoint_, asked_settings_, prefix);
  }
  bool was_asked_about_tensors() const { return asked_about_tensors_; }

 private:
  const char* spelling(tensai_name name) const { return is_gguf() ? name.gguf : name.hf; }
  const Tensor& take(std::string_view name);
  const Setting* find_setting(std::string_view name);

  const Checkpoint* checkpoint_;
  std::optional<SettingsFile> image_processor_;  // read when it is first asked about
  std::set<const Tensor*> read_;
  std::set<std::string, std::less<>> asked_settings_;
  bool asked_about_tensors_ = false;
};

}  // namespace tensai
