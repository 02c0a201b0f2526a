#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tensai {

// A model on the hub.
struct HubName {
  std::string repo;                     // org/repo
  std::vector<std::string> gguf_parts;  // in order; empty for a safetensors folder
};

// Empty unless `reference` has the form org/repo or org/repo/file.gguf.
std::optional<HubName> parse_hub_name(std::string_view reference);

// Every part of the split that `file` belongs to, or the file alone.
std::vector<std::string> split_parts(const std::string& file);

// Whether `name` is a relative path that stays inside any folder it is joined to, and is neither
// hidden nor unprintable.
bool is_confined(std::string_view name);

}  // namespace tensai
