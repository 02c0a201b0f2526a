#include "cli/chat/pastes.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace tensai::cli {

std::string Pastes::add(std::string text) {
  const auto lines = std::ranges::count(text, '\n') + (text.ends_with('\n') ? 0 : 1);
  const std::string size =
      lines > 1 ? fmt::format("{} lines", lines) : fmt::format("{} bytes", text.size());
  pastes_.push_back({fmt::format("[paste {}: {}]", pastes_.size() + 1, size), std::move(text)});
  return pastes_.back().label;
}

size_t Pastes::label_at_end(std::string_view text) const {
  const auto found = std::ranges::find_if(
      pastes_, [&](const Paste& paste) { return text.ends_with(paste.label); });
  return found == pastes_.end() ? 0 : found->label.size();
}

std::string Pastes::expand(std::string_view line) const {
  std::string text;
  while (!line.empty()) {
    const auto found = std::ranges::find_if(
        pastes_, [&](const Paste& paste) { return line.starts_with(paste.label); });
    text += found == pastes_.end() ? line.substr(0, 1) : found->text;
    line.remove_prefix(found == pastes_.end() ? 1 : found->label.size());
  }
  return text;
}

}  // namespace tensai::cli
