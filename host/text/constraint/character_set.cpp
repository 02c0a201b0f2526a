#include "host/text/constraint/character_set.hpp"

#include <algorithm>

namespace tensai {
namespace {

using Range = CharacterSet::Range;
using Ranges = CharacterSet::Ranges;

Ranges gaps_in(Ranges ranges) {
  std::ranges::sort(ranges, {}, &Range::first);
  Ranges gaps;
  char32_t next = 0;
  for (const auto [first, last] : ranges) {
    if (first > next) gaps.push_back({next, first - 1});
    next = std::max<char32_t>(next, last + 1);
  }
  if (next <= CharacterSet::kLast) gaps.push_back({next, CharacterSet::kLast});
  return gaps;
}

// The UTF-8 for a range of values, as a byte that has the bits of `lead`, and then `tails` more.
Rule encoded(Rules& rules, Range range, unsigned lead, int tails) {
  if (range.first > range.last) return kNever;
  if (tails == 0) return rules.byte(byte_range(lead | range.first, lead | range.last));
  const int shift = 6 * tails;
  const char32_t mask = (1U << shift) - 1;
  const Range high{range.first >> shift, range.last >> shift};
  const Range low{range.first & mask, range.last & mask};
  if (high.first == high.last || (low.first == 0 && low.last == mask)) {
    return rules.sequence({encoded(rules, high, lead, 0), encoded(rules, low, 0x80, tails - 1)});
  }
  const char32_t cut = low.first != 0 ? range.first | mask : (range.last & ~mask) - 1;
  return rules.choice({encoded(rules, {range.first, cut}, lead, tails),
                       encoded(rules, {cut + 1, range.last}, lead, tails)});
}

Rule beyond_ascii(Rules& rules, Range range) {
  const auto within = [&](char32_t first, char32_t last) {
    return Range{std::max(range.first, first), std::min(range.last, last)};
  };
  return rules.choice({encoded(rules, within(0x80, 0x7FF), 0xC0, 1),
                       encoded(rules, within(0x800, 0xD7FF), 0xE0, 2),
                       encoded(rules, within(0xE000, 0xFFFF), 0xE0, 2)});
}

}  // namespace

CharacterSet CharacterSet::digits() {
  return {{{'0', '9'}}, {{0x660, 0x1C59}, {0xA620, 0xABF9}, {0xFF10, 0xFF19}}};
}

CharacterSet CharacterSet::spaces() {
  return {{{'\t', '\r'}, {' ', ' '}},
          {{0x85, 0x85},
           {0xA0, 0xA0},
           {0x1680, 0x1680},
           {0x2000, 0x200A},
           {0x2028, 0x2029},
           {0x202F, 0x202F},
           {0x205F, 0x205F},
           {0x3000, 0x3000},
           {0xFEFF, 0xFEFF}}};
}

CharacterSet CharacterSet::word_characters() {
  return {{{'0', '9'}, {'A', 'Z'}, {'_', '_'}, {'a', 'z'}}, {{0x80, kLast}}};
}

CharacterSet CharacterSet::line_ends() {
  return {{{'\n', '\n'}}, {{'\r', '\r'}, {0x2028, 0x2029}}};
}

CharacterSet CharacterSet::complement() const {
  Ranges possible = sure;
  possible.insert(possible.end(), doubtful.begin(), doubtful.end());
  return {gaps_in(std::move(possible)), doubtful};
}

void CharacterSet::add(const CharacterSet& more) {
  sure.insert(sure.end(), more.sure.begin(), more.sure.end());
  doubtful.insert(doubtful.end(), more.doubtful.begin(), more.doubtful.end());
}

Rule CharacterSet::rule(Rules& rules, const Notation& notation) const {
  ByteSet direct;
  std::vector<Rule> ways;
  for (const Range range : gaps_in(gaps_in(sure))) {
    if (range.first < 0x80) direct |= byte_range(range.first, std::min<char32_t>(range.last, 0x7F));
    ways.push_back(beyond_ascii(rules, range));
  }
  direct &= byte_range(' ', '~') | bytes_of("\n\r\t");
  if (notation.escapes) {
    constexpr std::string_view kEscaped = "\"\\\n\r\t";
    ByteSet letters;
    for (size_t i = 0; i < kEscaped.size(); ++i) letters[R"("\nrt)"[i]] = direct[kEscaped[i]];
    direct &= ~bytes_of(kEscaped);
    if (letters.any()) ways.push_back(rules.sequence({rules.literal("\\"), rules.byte(letters)}));
  }
  // So that the terminator can't form.
  if (!notation.terminator.empty() && direct.count() > 1) direct.reset('<');
  ways.push_back(rules.byte(direct));
  return rules.choice(std::move(ways));
}

}  // namespace tensai
