#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace tensai {

inline constexpr char kOllamaHost[] = "registry.ollama.ai";

// [scheme://][host/][owner/]model[:tag]. No part is empty, starts with a dot or holds a slash.
struct OllamaName {
  std::string scheme;  // may be empty
  std::string host = kOllamaHost;
  std::string owner = "library";
  std::string model;
  std::string tag = "latest";

  static std::optional<OllamaName> parse(std::string_view name);
  // As `ollama list` shows it: with the tag, and without the other defaults.
  std::string shortest() const;
};

// Whether the name ends in `:tag`.
bool has_tag(std::string_view name);

}  // namespace tensai
