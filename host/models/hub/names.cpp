#include "host/models/hub/names.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <cstdio>

namespace tensai {
namespace {

bool is_repo_character(unsigned char character) {
  return std::isalnum(character) != 0 || std::string_view("-_./").contains(character);
}

}  // namespace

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
