#include "host/text/tool_calls/pattern.hpp"

#include <algorithm>
#include <cctype>
#include <ranges>

namespace tensai {
namespace {

size_t atom_size(std::string_view text) {
  const size_t end = text[0] == '<' ? text.find_first_of("<>\n\1\2\3", 1)
                                    : text.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ_/", 1);
  if (end != kNowhere && is_marker(text.substr(0, end + 1))) return end + 1;
  return std::max<size_t>(1, std::ranges::find_if_not(text, is_in_word) - text.begin());
}

size_t common_size(const auto& left, const auto& right) {
  size_t size = 0;
  const auto end = std::ranges::mismatch(left, right).in1;
  for (auto atom = left.begin(); atom != end; ++atom) size += atom->size();
  return size;
}

// `after` is the rest of the pattern.
Match take_hole(Input& input, char hole, std::string_view after, Holes& holes) {
  std::string stops = hole == kKeyHole ? "\n" : " \t\r\n<>{}()[]\"'";
  stops += trimmed(after).substr(0, 1);
  const size_t size = input.text.find_first_of(stops);
  if (size == kNowhere && !input.ended) return Match::undecided;
  (hole == kAnyWord ? holes.word : holes.name) = trimmed(input.take_bytes(size));
  return size == 0 ? Match::no : Match::yes;
}

Match take_exactly(Input& input, std::string_view pattern, Holes& holes) {
  for (size_t at = 0; at < pattern.size(); ++at) {
    const std::string_view byte = pattern.substr(at, 1);
    if (mentions(kWhiteSpace, byte)) continue;
    if (!input.skip_space()) return input.ended ? Match::no : Match::undecided;
    const Match match = mentions(kHoles, byte)
                            ? take_hole(input, byte[0], pattern.substr(at + 1), holes)
                            : input.take(byte);
    if (match != Match::yes) return match;
  }
  return Match::yes;
}

}  // namespace

bool is_in_word(uint8_t byte) { return std::isalnum(byte) != 0 || byte == '_' || byte >= 0x80; }

bool is_marker(std::string_view atom) {
  return atom.size() > 2 && ((atom.front() == '<' && atom.back() == '>') ||
                             (atom.front() == '[' && atom.back() == ']'));
}

std::vector<std::string_view> atoms_of(std::string_view pattern) {
  std::vector<std::string_view> atoms;
  for (; !pattern.empty(); pattern.remove_prefix(atoms.back().size())) {
    atoms.push_back(pattern.substr(0, atom_size(pattern)));
  }
  return atoms;
}

size_t common_start(std::string_view left, std::string_view right) {
  return common_size(atoms_of(left), atoms_of(right));
}

size_t common_ending(std::string_view left, std::string_view right) {
  const auto backwards = [](std::string_view pattern) {
    std::vector<std::string_view> atoms = atoms_of(pattern);
    std::ranges::reverse(atoms);
    return atoms;
  };
  return common_size(backwards(left), backwards(right));
}

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(kWhiteSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kWhiteSpace) + 1);
}

Match take_pattern(Input& input, std::string_view pattern, Holes& holes, bool may_skip) {
  const Input window{input.text.substr(0, kMaxHeader),
                     input.ended || input.text.size() >= kMaxHeader};
  Input rest = window;
  holes = {};
  Match match = take_exactly(rest, pattern, holes);
  if (match == Match::no && may_skip && !holes.name.empty()) {
    const std::string_view last = atoms_of(trimmed(pattern)).back();
    std::string_view skipped;
    if (is_marker(last)) match = rest.take_header(last, skipped);
  }
  if (match == Match::yes) input.take_bytes(window.text.size() - rest.text.size());
  return match;
}

Match peek_pattern(Input input, std::string_view pattern) {
  Holes unused;
  return take_pattern(input, pattern, unused);
}

}  // namespace tensai
