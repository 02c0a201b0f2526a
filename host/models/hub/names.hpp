#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tensai {

// A model on the hub.
struct HubName {
  std::string repo;                     // org/repo
  std::vector<std::string> gguf_parts;  // in order; empty if no file is named
  std::string quantization;             // that picks a GGUF file; may be empty
};

// Empty unless `reference` has the form org/repo or org/repo/file.gguf.
std::optional<HubName> parse_hub_name(std::string_view reference);

// Also takes org/repo:QUANTIZATION, and any of these after hf.co/ or as a URL of the hub.
std::optional<HubName> parse_hub_reference(std::string_view reference);

// The org/repo, with any file or tag, that such a URL or hf.co/ name means. Empty for other text.
std::optional<std::string> without_hub_host(std::string_view reference);

// Of ASCII letters.
std::string lower_case(std::string_view name);

// Every part of the split that `file` belongs to, or the file alone.
std::vector<std::string> split_parts(const std::string& file);

// Whether `name` is a relative path that stays inside any folder it is joined to, and is neither
// hidden nor unprintable.
bool is_confined(std::string_view name);

}  // namespace tensai
