// The models that a running server has loaded, as its /api/ps tells them.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

namespace tensai {

struct RunningModel {
  std::string name;
  size_t bytes = 0;
  size_t gpu_bytes = 0;  // of those
  size_t context = 0;
  std::optional<std::chrono::seconds> time_left;  // nothing: it stays
};

// `address` is HOST:PORT, or a URL. `key` may be empty.
std::vector<RunningModel> running_models(std::string address, const std::string& key);

}  // namespace tensai
