#include "host/models/hub/names.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <cstdio>

#include "host/models/hub/gguf_names.hpp"
#include "host/models/hub/http.hpp"

namespace tensai {
namespace {

bool is_repo_character(unsigned char character) {
  return std::isalnum(character) != 0 || std::string_view("-_./").contains(character);
}

bool take_prefix(std::string_view& name, std::initializer_list<std::string_view> prefixes) {
  for (const std::string_view prefix : prefixes) {
    if (!lower_case(name.substr(0, prefix.size())).starts_with(prefix)) continue;
    name.remove_prefix(prefix.size());
    return true;
  }
  return false;
}

}  // namespace

std::string lower_case(std::string_view name) {
  std::string lower(name);
  for (char& letter : lower) letter = static_cast<char>(std::tolower(static_cast<uint8_t>(letter)));
  return lower;
}

std::optional<std::string> without_hub_host(std::string_view reference) {
  take_prefix(reference, {"https://", "http://", "hf://"});
  if (!take_prefix(reference, {"hf.co/", "huggingface.co/", "www.huggingface.co/"})) return {};
  reference = reference.substr(0, reference.find_first_of("?#"));
  if (reference.ends_with('/')) reference.remove_suffix(1);
  const std::string_view repo = reference.substr(0, reference.find('/', reference.find('/') + 1));
  reference.remove_prefix(repo.size());
  // Only `main` is ever fetched, so another revision's URL stays as it is, and names nothing.
  if (reference.starts_with("/resolve/") || reference.starts_with("/blob/")) {
    if (!take_prefix(reference, {"/resolve/main/", "/blob/main/"})) return {};
    return fmt::format("{}/{}", repo, unescape_url(reference));
  }
  return fmt::format("{}{}", repo, reference == "/tree/main" ? "" : reference);
}

std::optional<HubName> parse_hub_reference(std::string_view reference) {
  const std::optional<std::string> on_hub = without_hub_host(reference);
  if (on_hub) reference = *on_hub;
  if (auto name = parse_hub_name(reference)) return name;
  const size_t colon = reference.rfind(':');
  auto name =
      colon != std::string::npos ? parse_hub_name(reference.substr(0, colon)) : std::nullopt;
  if (!name) return std::nullopt;
  const std::string_view tag = reference.substr(colon + 1);
  const bool names_file = !name->gguf_parts.empty();
  if (tag == "latest" && (on_hub || names_file)) return name;
  // Without the hub's host, any other tag is one of Ollama's.
  if (names_file || !is_confined(tag) || !(on_hub || is_quantization(tag))) return std::nullopt;
  name->quantization = tag;
  return name;
}

std::vector<std::string> split_parts(const std::string& file) {
  const size_t stem = file.size() - std::min(file.size(), sizeof "-00001-of-00002.gguf" - 1);
  const auto part_name = [&](unsigned part, unsigned count) {
    return fmt::format("{}-{:05}-of-{:05}.gguf", file.substr(0, stem), part, count);
  };
  unsigned part = 0;
  unsigned count = 0;
  // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): five digits cannot overflow
  if (std::sscanf(&file[stem], "-%5u-of-%5u", &part, &count) != 2 ||
      file != part_name(part, count) || part < 1 || part > count) {
    return {file};
  }
  std::vector<std::string> parts;
  for (part = 1; part <= count; ++part) parts.push_back(part_name(part, count));
  return parts;
}

bool is_confined(std::string_view name) {
  const std::string padded = fmt::format("/{}/", name);
  return !padded.contains("/.") && !padded.contains("//") &&
         std::ranges::none_of(name, [](unsigned char byte) { return std::iscntrl(byte) != 0; });
}

std::optional<HubName> parse_hub_name(std::string_view reference) {
  const size_t first_slash = reference.find('/');
  if (first_slash == std::string::npos || !is_confined(reference)) return std::nullopt;
  const std::string repo(reference.substr(0, reference.find('/', first_slash + 1)));
  const bool names_file = repo.size() < reference.size();
  if (!std::ranges::all_of(repo, is_repo_character) || names_file != reference.ends_with(".gguf")) {
    return std::nullopt;
  }
  if (!names_file) return HubName{.repo = repo};
  return HubName{.repo = repo,
                 .gguf_parts = split_parts(std::string(reference.substr(repo.size() + 1)))};
}

}  // namespace tensai
