#include "host/models/hub/ollama_name.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "host/models/hub/names.hpp"

namespace tensai {
namespace {

bool is_name_part(std::string_view part, std::string_view punctuation, size_t longest = 80) {
  const auto is_letter = [](uint8_t byte) { return std::isalnum(byte) != 0 || byte == '_'; };
  return !part.empty() && part.size() <= longest && is_letter(part.front()) &&
         std::ranges::all_of(
             part, [&](char byte) { return is_letter(byte) || punctuation.contains(byte); });
}

// Takes the last part off a path. False if that was its only one.
bool take_last(std::string_view& path, std::string& part) {
  const size_t slash = path.rfind('/');
  part = path.substr(slash + 1);
  path = path.substr(0, slash);
  return slash != std::string_view::npos;
}

}  // namespace

bool has_tag(std::string_view name) { return name.substr(name.rfind('/') + 1).contains(':'); }

std::optional<OllamaName> OllamaName::parse(std::string_view name) {
  OllamaName parsed;
  if (has_tag(name)) {
    parsed.tag = name.substr(name.rfind(':') + 1);
    name.remove_suffix(parsed.tag.size() + 1);
  }
  if (take_last(name, parsed.model) && take_last(name, parsed.owner)) {
    if (name.starts_with("http://") || name.starts_with("https://")) {
      parsed.scheme = name.substr(0, name.find(':'));
      name.remove_prefix(parsed.scheme.size() + 3);
    }
    const std::string host = lower_case(name);
    // A first part that cannot be a host is more likely a folder.
    if (!host.contains('.') && !host.contains(':') && host != "localhost") return std::nullopt;
    if (host != "ollama.com") parsed.host = host;
  }
  const bool is_valid = is_name_part(parsed.host, "-.:", 255) && is_name_part(parsed.owner, "-") &&
                        is_name_part(parsed.model, "-.") && is_name_part(parsed.tag, "-.");
  return is_valid ? std::optional(parsed) : std::nullopt;
}

std::string OllamaName::shortest() const {
  const std::string name = fmt::format("{}:{}", model, tag);
  if (host != kOllamaHost) return fmt::format("{}/{}/{}", host, owner, name);
  return lower_case(owner) == "library" ? name : fmt::format("{}/{}", owner, name);
}

}  // namespace tensai
