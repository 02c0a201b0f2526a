// llama.cpp's notation for grammars: `root ::= "a" [0-9]+ | other`.
#include <algorithm>
#include <cctype>
#include <charconv>
#include <optional>

#include "host/core/support/fail.hpp"
#include "host/text/constraint/character_set.hpp"
#include "host/text/constraint/grammar.hpp"
#include "host/text/tokenizer/unicode.hpp"

namespace tensai {
namespace {

using Kind = GrammarNode::Kind;

constexpr size_t kMaxGbnfBytes = 1 << 20;
constexpr int kMaxGbnfDepth = 100;
constexpr Notation kRawText{.escapes = false};

std::string utf8_of(char32_t code) {
  std::string bytes;
  unicode::append(bytes, static_cast<int32_t>(code));
  return bytes;
}

class GbnfParser {
 public:
  GbnfParser(Rules& rules, std::string_view source)
      : rules_(rules), source_(source), rest_(source) {}

  Rule parse() {
    for (skip_space(true); !rest_.empty(); skip_space(true)) {
      const Rule rule = named(take_name());
      skip_space(false);
      if (!take("::=")) refuse("::=");
      if (!rules_[rule].parts.empty()) refuse("a rule that is not yet defined");
      skip_space(true);
      rules_.define(rule, alternatives(0));
      if (!rest_.empty() && !take("\n")) refuse("the end of the line");
    }
    const Rule root = named("root");
    for (const auto& [name, rule] : names_) {
      if (rules_[rule].parts.empty()) fail("the rule {:.60} is not defined", name);
    }
    return root;
  }

 private:
  [[noreturn]] void refuse(std::string_view expected) const {
    fail("line {}: expected {}", 1 + std::count(source_.begin(), rest_.begin(), '\n'), expected);
  }

  bool take(std::string_view text) {
    const bool found = rest_.starts_with(text);
    if (found) rest_.remove_prefix(text.size());
    return found;
  }

  void skip_space(bool line_ends_too) {
    while (take(" ") || take("\t") || take("\r") || (line_ends_too && take("\n")) ||
           rest_.starts_with('#')) {
      if (rest_.starts_with('#')) rest_.remove_prefix(std::min(rest_.find('\n'), rest_.size()));
    }
  }

  std::string_view take_name() {
    const auto is_in_name = [](uint8_t byte) {
      return std::isalnum(byte) || byte == '-' || byte == '_';
    };
    const std::string_view name(rest_.begin(), std::ranges::find_if_not(rest_, is_in_name));
    if (name.empty()) refuse("a rule's name, a text, a class or a group");
    rest_.remove_prefix(name.size());
    return name;
  }

  uint32_t take_number(int base, size_t most_digits) {
    uint32_t number = 0;
    const std::string_view digits = rest_.substr(0, most_digits);
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number, base);
    if (error != std::errc() || (base == 16 && end != digits.end())) refuse("a number");
    rest_.remove_prefix(end - rest_.begin());
    return number;
  }

  char32_t take_character() {
    const bool escaped = take("\\");
    if (rest_.empty()) refuse("a closing quote or bracket");
    const std::string_view character = unicode::first_character(rest_);
    rest_.remove_prefix(character.size());
    const size_t kind = escaped ? std::string_view("xuUnrt").find(character) : SIZE_MAX;
    const char32_t code = kind < 3   ? take_number(16, size_t{2} << kind)
                          : kind < 6 ? "\n\r\t"[kind - 3]
                                     : unicode::code_point(character);
    if (code > 0x10FFFF || code >> 11 == 0x1B) refuse("a Unicode character");
    return code;
  }

  Rule named(std::string_view name) {
    const auto [entry, is_new] = names_.emplace(name, kNever);
    if (is_new) entry->second = rules_.declare();
    return entry->second;
  }

  Rule alternatives(int depth) {
    if (depth > kMaxGbnfDepth) refuse(fmt::format("at most {} levels of groups", kMaxGbnfDepth));
    std::vector<Rule> ways{sequence(depth)};
    while (take("|")) {
      skip_space(true);
      ways.push_back(sequence(depth));
    }
    return rules_.choice(std::move(ways));
  }

  Rule sequence(int depth) {
    std::vector<Rule> parts;
    while (!rest_.empty() && rest_.find_first_of("|)\n") != 0) {
      parts.push_back(item(depth));
      for (skip_space(depth > 0); const auto count = take_count(); skip_space(depth > 0)) {
        parts.back() = rules_.repeat(parts.back(), *count);
      }
    }
    return rules_.sequence(std::move(parts));
  }

  std::optional<Count> take_count() {
    if (take("*")) return Count{};
    if (take("+")) return Count{1};
    if (take("?")) return Count{0, 1};
    if (!take("{")) return std::nullopt;
    const auto bound = [&](uint32_t otherwise) {
      skip_space(false);
      const uint32_t number = rest_.find_first_of(",}") == 0 ? otherwise : take_number(10, 9);
      skip_space(false);
      return number;
    };
    Count count{bound(0)};
    count.max = take(",") ? bound(kUnbounded) : count.min;
    if (!take("}")) refuse("}");
    return count;
  }

  Rule item(int depth) {
    if (take("\"")) {
      std::string text;
      while (!take("\"")) text += utf8_of(take_character());
      return rules_.literal(text);
    }
    if (take("[")) return character_class();
    if (take(".")) return all_but({});
    if (!take("(")) return named(take_name());
    skip_space(true);
    const Rule group = alternatives(depth + 1);
    if (!take(")")) refuse(")");
    return group;
  }

  Rule character_class() {
    const bool negated = take("^");
    CharacterSet set;
    std::vector<Rule> ways;
    while (!take("]")) {
      const char32_t first = take_character();
      const char32_t last = !rest_.starts_with("-]") && take("-") ? take_character() : first;
      if (last < first) refuse("a range that ascends");
      if (last <= CharacterSet::kLast) {
        set.sure.push_back({first, last});
      } else if (negated || last - first > 4096) {
        refuse("at most 4096 characters past U+FFFF in a range, and none in a negated class");
      } else {
        for (char32_t code = first; code <= last; ++code)
          ways.push_back(rules_.literal(utf8_of(code)));
      }
    }
    if (negated) return all_but(set);
    ways.push_back(set.rule(rules_, kRawText));
    return rules_.choice(std::move(ways));
  }

  Rule all_but(const CharacterSet& set) {
    const auto bytes = [&](uint8_t first, uint8_t last) {
      return rules_.byte(byte_range(first, last));
    };
    // The plane of the emoji and the next two, which hold all else that is assigned to text.
    const Rule tail = bytes(0x80, 0xBF);
    return rules_.choice({set.complement().rule(rules_, kRawText),
                          rules_.sequence({bytes(0xF0, 0xF0), bytes(0x90, 0xBF), tail, tail})});
  }

  Rules& rules_;
  std::string_view source_;
  std::string_view rest_;
  std::map<std::string_view, Rule> names_;
};

// Refuses the grammars for which an automaton would work without end before it takes a byte.
class StartCheck {
 public:
  explicit StartCheck(const Rules& rules) : rules_(rules), starts_(rules.size()) {
    for (Rule rule = 0; rule < rules.size(); ++rule) start_of(rule, 0);
  }

 private:
  struct Start {
    size_t steps = 1;
    bool may_be_empty = false;
  };

  Start start_of(Rule rule, int depth) {
    constexpr int kMaxChain = 1000;
    constexpr size_t kMaxSteps = 100'000;
    if (starts_[rule]) return *starts_[rule];
    if (depth > kMaxChain) fail("a rule starts with itself, or through over {} others", kMaxChain);
    const GrammarNode& node = rules_[rule];
    Start start{.may_be_empty = node.kind == Kind::sequence};
    for (const Rule part : node.parts) {
      const Start inner = start_of(part, depth + 1);
      const uint32_t turns = node.count.max == kUnbounded ? node.count.min : node.count.max;
      start.steps += inner.steps * (inner.may_be_empty ? size_t{turns} + 1 : 1);
      if (start.steps > kMaxSteps) fail("it can start in too many ways: simplify it");
      const bool is_sequence = node.kind == Kind::sequence;
      start.may_be_empty = inner.may_be_empty || (!is_sequence && start.may_be_empty);
      if (is_sequence && !start.may_be_empty) break;
    }
    start.may_be_empty |= node.kind == Kind::repeat && node.count.min == 0;
    return *(starts_[rule] = start);
  }

  const Rules& rules_;
  std::vector<std::optional<Start>> starts_;
};

}  // namespace

Grammar Grammar::from_gbnf(std::string_view source) {
  try {
    if (source.size() > kMaxGbnfBytes) fail("the limit is {} bytes", kMaxGbnfBytes);
    if (!unicode::is_valid(source)) fail("it is not UTF-8");
    Rules rules;
    rules.answer = GbnfParser(rules, source).parse();
    const StartCheck check(rules);
    if (!rules.satisfiable()[rules.answer]) fail("no text meets it");
    return Grammar(std::move(rules));
  } catch (const Error& error) {
    fail("grammar: {}", error.what());
  }
}

}  // namespace tensai
