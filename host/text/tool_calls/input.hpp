#pragma once

#include <string_view>

namespace tensai {

constexpr size_t kNowhere = std::string_view::npos;
constexpr std::string_view kWhiteSpace = " \t\r\n";

// The longest name, key or header. It bounds what is read again while one arrives.
constexpr size_t kMaxHeader = 512;

enum class Match { no, undecided, yes };

inline bool mentions(std::string_view text, std::string_view part) { return text.contains(part); }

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

  // Takes a short text, and the marker that ends it.
  Match take_header(std::string_view marker, std::string_view& header) {
    const size_t most = kMaxHeader + marker.size();
    const size_t size = text.substr(0, most).find(marker);
    if (size == text.npos) return ended || text.size() >= most ? Match::no : Match::undecided;
    header = take_bytes(size);
    return take(marker);
  }

  // Says whether anything is left.
  bool skip_space() {
    take_bytes(text.find_first_not_of(kWhiteSpace));
    return !text.empty();
  }
};

}  // namespace tensai
