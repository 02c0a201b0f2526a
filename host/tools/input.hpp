#pragma once

#include <optional>
#include <string_view>

namespace tensai {

constexpr std::string_view kWhiteSpace = " \t\r\n";

enum class Match { no, undecided, yes };

// The unread part of a reply that may still grow.
struct Input {
  std::string_view text;
  bool ended = false;
  bool cut_short = false;

  Match peek(std::string_view marker) const {
    if (text.starts_with(marker)) return Match::yes;
    return !ended && marker.starts_with(text) ? Match::undecided : Match::no;
  }

  Match take(std::string_view marker) {
    const Match match = peek(marker);
    if (match == Match::yes) text.remove_prefix(marker.size());
    return match;
  }

  std::string_view take_bytes(size_t count) {
    const std::string_view taken = text.substr(0, count);
    text.remove_prefix(taken.size());
    return taken;
  }

  // How many bytes surely come before the marker.
  size_t before(std::string_view marker) const {
    size_t start = text.find(marker[0]);
    while (start < text.size() && Input{text.substr(start), ended}.peek(marker) == Match::no) {
      start = text.find(marker[0], start + 1);
    }
    return start < text.size() ? start : text.size();
  }

  // The text up to one of these bytes, once one has come.
  std::optional<std::string_view> take_until(std::string_view bytes) {
    const size_t end = text.find_first_of(bytes);
    return end == std::string_view::npos ? std::nullopt : std::optional(take_bytes(end));
  }

  // Says whether anything is left.
  bool skip_space() {
    take_bytes(text.find_first_not_of(kWhiteSpace));
    return !text.empty();
  }
};

}  // namespace tensai
