#include "host/text/constraint/spelling.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

namespace tensai {
namespace {

constexpr uint32_t kMaxIndent = 32;
constexpr size_t kMaxSharedPrefix = 16;

ByteSet word_bytes() {
  return byte_range('a', 'z') | byte_range('A', 'Z') | byte_range('0', '9') | bytes_of("_-.");
}

std::string lowercase(std::string text) {
  for (char& byte : text) byte = static_cast<char>(std::tolower(static_cast<unsigned char>(byte)));
  return text;
}

}  // namespace

std::string json_escape(std::string_view text) {
  std::string escaped;
  for (const char byte : text) {
    if (const size_t index = std::string_view("\"\\\n\r\t").find(byte); index != text.npos) {
      escaped += {'\\', R"("\nrt)"[index]};
    } else if (static_cast<unsigned char>(byte) < ' ') {
      escaped += fmt::format("\\u{:04x}", int{byte});
    } else {
      escaped += byte;
    }
  }
  return escaped;
}

Spelling::Spelling(Rules& rules, const Notation& notation)
    : rules_(rules),
      notation_(notation),
      quote_(rules.markup(notation.quote)),
      comma_(rules.markup(notation.comma)),
      key_open_(rules.markup(notation.key_open)),
      key_close_(rules.markup(notation.key_close)) {
  if (!notation.spaces) return;
  const Rule blank = rules.optional(rules.literal(" "));
  const Rule indent = rules.repeat(rules.byte(bytes_of(" \t")), {.max = kMaxIndent});
  space_ = rules.choice({blank, rules.sequence({rules.literal("\n"), indent})});
  comma_ = rules.sequence({comma_, space_});
  key_close_ = rules.sequence({key_close_, blank});
}

Rule Spelling::quoted(Rule inside) { return rules_.sequence({quote_, inside, quote_}); }

Rule Spelling::strings(std::vector<std::string> texts) {
  if (notation_.escapes) std::ranges::transform(texts, texts.begin(), json_escape);
  if (!notation_.terminator.empty()) {
    std::erase_if(texts, [&](auto& text) { return text.contains(notation_.terminator); });
  }
  return quoted(rules_.one_of(std::move(texts)));
}

Rule Spelling::array(const std::vector<Rule>& items, Count count) {
  if (count.min > count.max) return kNever;
  const uint32_t placed = std::min<size_t>(items.size(), count.max);
  const Count more{std::max(count.min, placed) - placed,
                   count.max == kUnbounded ? kUnbounded : count.max - placed};
  Rule rest = rules_.repeat(rules_.sequence({comma_, items.back()}), more);
  for (uint32_t index = placed; index-- > 0;) {
    rest = index == 0 ? rules_.sequence({items[0], rest, space_})
                      : rules_.sequence({comma_, items[index], rest});
    if (index >= count.min) rest = rules_.optional(rest);
  }
  return rules_.sequence({rules_.literal("["), space_, rest, rules_.literal("]")});
}

Rule Spelling::member(Rule key, Rule value) {
  return rules_.sequence(
      {key_open_, key, key_close_, value, rules_.markup(notation_.member_close)});
}

Rule Spelling::named(const Member& listed) {
  return member(rules_.literal(notation_.bare_keys ? listed.name : json_escape(listed.name)),
                listed.value);
}

Rule Spelling::object(std::vector<Member> members, Rule other) {
  if (notation_.sorted_keys) {
    std::ranges::sort(members, {},
                      [](const Member& one) { return std::pair(lowercase(one.name), one.name); });
  }
  std::vector<Rule> required;
  std::vector<Rule> optional;
  const auto optionals = std::ranges::count(members, false, &Member::required);
  Rule inside = kNever;
  if (optionals > Rules::kMostUnordered || (optionals == 0 && other == kNever)) {
    inside = in_order(std::move(members), other);
  } else {
    for (const Member& listed : members) {
      (listed.required ? required : optional).push_back(named(listed));
    }
    inside = rules_.sequence({rules_.list(required, optional, other, comma_), space_});
    if (required.empty()) inside = rules_.optional(inside);
  }
  return rules_.sequence({rules_.markup(notation_.object_open), space_, inside,
                          rules_.markup(notation_.object_close)});
}

Rule Spelling::in_order(std::vector<Member> members, Rule other) {
  // From the last member back: what follows if a member has been written, and if none has.
  Rule later = rules_.sequence({rules_.repeat(rules_.sequence({comma_, other})), space_});
  Rule first = rules_.optional(rules_.sequence({other, later}));
  for (; !members.empty(); members.pop_back()) {
    const bool required = members.back().required;
    const Rule from_here = rules_.sequence({named(members.back()), later});
    first = rules_.choice({from_here, required ? kNever : first});
    later = rules_.choice({rules_.sequence({comma_, from_here}), required ? kNever : later});
  }
  return first;
}

Rule Spelling::key_other_than(const std::vector<Member>& members) {
  const Rule tail =
      notation_.bare_keys ? rules_.repeat(rules_.byte(word_bytes())) : rules_.string(notation_);
  if (members.empty() && !notation_.bare_keys) return tail;
  std::vector<std::string_view> names;
  names.reserve(members.size());
  for (const Member& member : members) names.emplace_back(member.name);
  return diverging_key(names, 0, tail);
}

// The names share their first `depth` bytes with the key. It parts from them at an unescaped byte.
Rule Spelling::diverging_key(const std::vector<std::string_view>& names, size_t depth, Rule tail) {
  ByteSet unused = word_bytes();
  std::map<char, std::vector<std::string_view>> by_byte;
  bool is_name = depth == 0;
  for (const std::string_view name : names) {
    if (name.size() == depth) is_name = true;
    if (name.size() > depth) by_byte[name[depth]].push_back(name);
  }
  std::vector<Rule> ways = {is_name ? kNever : kEmpty};
  for (const auto& [byte, group] : by_byte) {
    if (!unused[static_cast<unsigned char>(byte)]) continue;
    unused.reset(byte);
    if (depth == kMaxSharedPrefix) continue;
    ways.push_back(
        rules_.sequence({rules_.literal({&byte, 1}), diverging_key(group, depth + 1, tail)}));
  }
  ways.push_back(rules_.sequence({rules_.byte(unused), tail}));
  return rules_.choice(std::move(ways));
}

}  // namespace tensai
