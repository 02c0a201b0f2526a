#include "host/text/constraint/rules.hpp"

#include <algorithm>

#include "host/core/support/fail.hpp"

namespace tensai {
namespace {

constexpr size_t kMaxUnits = 300'000;
constexpr size_t kMaxSteps = 20'000'000;

}  // namespace

using Kind = GrammarNode::Kind;

void Effort::spend(size_t steps) {
  steps_ += steps;
  if (steps_ > kMaxSteps) fail("it takes over {} steps to expand: simplify it", kMaxSteps);
}

ByteSet byte_range(unsigned char first, unsigned char last) {
  ByteSet bytes;
  for (size_t byte = first; byte <= last; ++byte) bytes.set(byte);
  return bytes;
}

ByteSet bytes_of(std::string_view members) {
  ByteSet bytes;
  for (const unsigned char byte : members) bytes.set(byte);
  return bytes;
}

Rules::Rules() : nodes_{{.kind = Kind::choice}, {.kind = Kind::sequence}} {}

Rule Rules::choice(std::vector<Rule> parts) {
  std::erase(parts, kNever);
  if (parts.size() < 2) return parts.empty() ? kNever : parts[0];
  return add({.kind = Kind::choice, .parts = std::move(parts)});
}

Rule Rules::sequence(std::vector<Rule> parts) {
  if (std::ranges::count(parts, kNever) != 0) return kNever;
  std::erase(parts, kEmpty);
  if (parts.size() < 2) return parts.empty() ? kEmpty : parts[0];
  return add({.kind = Kind::sequence, .parts = std::move(parts)});
}

Rule Rules::repeat(Rule part, Count count) {
  if (count.min > count.max) return kNever;
  return count.max == 0 ? kEmpty : add({.kind = Kind::repeat, .parts = {part}, .count = count});
}

Rule Rules::run(Rule character, Count count) {
  // A short one is over before a table of its tokens has paid.
  constexpr uint32_t kShortest = 12;
  const Rule rule = repeat(character, count);
  if (rule != kNever && count.max >= kShortest) nodes_[rule].is_run = true;
  return rule;
}

Rule Rules::list(std::vector<Rule> required, const std::vector<Rule>& optional, Rule other,
                 Rule separator) {
  if (std::ranges::count(required, kNever) != 0) return kNever;
  const auto count = static_cast<uint32_t>(required.size());
  required.insert(required.end(), optional.begin(), optional.end());
  required.insert(required.end(), {other, separator});
  return add({.kind = Kind::list, .parts = std::move(required), .count = {count}});
}

Rule Rules::literal(std::string_view text) {
  return text.empty() ? kEmpty : add({.kind = Kind::literal, .text = std::string(text)});
}

Rule Rules::one_of(std::vector<std::string> texts) {
  std::ranges::sort(texts);
  texts.erase(std::unique(texts.begin(), texts.end()), texts.end());
  return texts.empty() ? kNever : branches(texts, 0);
}

// Shared beginnings are matched once, so a long list leaves few alternatives open at a time.
Rule Rules::branches(std::span<const std::string> sorted, size_t start) {
  const std::string_view first = std::string_view(sorted.front()).substr(start);
  const std::string_view last = std::string_view(sorted.back()).substr(start);
  const size_t shared = std::ranges::mismatch(first, last).in1 - first.begin();
  const size_t fork = start + shared;
  std::vector<Rule> endings;
  if (first.size() == shared) {
    endings.push_back(kEmpty);
    sorted = sorted.subspan(1);
  }
  while (!sorted.empty()) {
    const auto same = [&](const std::string& text) { return text[fork] == sorted[0][fork]; };
    const size_t count = std::ranges::partition_point(sorted, same) - sorted.begin();
    endings.push_back(branches(sorted.first(count), fork));
    sorted = sorted.subspan(count);
  }
  return sequence({literal(first.substr(0, shared)), choice(std::move(endings))});
}

Rule Rules::byte(const ByteSet& bytes) {
  return bytes.none() ? kNever : add({.kind = Kind::byte, .bytes = bytes});
}

Rule Rules::markup(std::string_view text) {
  if (const size_t hole = text.find(kAnyWord); hole != std::string_view::npos) {
    const Rule symbol = byte(byte_range('a', 'z') | byte_range('A', 'Z') | byte_range('0', '9'));
    return sequence(
        {markup(text.substr(0, hole)), repeat(symbol, {1, 32}), markup(text.substr(hole + 1))});
  }
  std::vector<Rule> parts;
  while (true) {
    const size_t close = text.find_first_of(">]", text.find_first_of("<["));
    if (close == std::string_view::npos) break;
    const size_t open = text.find_last_of("<[", close);
    parts.push_back(literal(text.substr(0, open)));
    parts.push_back(marker(text.substr(open, close + 1 - open)));
    text.remove_prefix(close + 1);
  }
  parts.push_back(literal(text));
  return sequence(std::move(parts));
}

Rule Rules::marker(std::string_view text) {
  const auto [entry, is_new] = markers_.emplace(text, kNever);
  if (is_new) entry->second = add({.kind = Kind::marker, .text = std::string(text)});
  return entry->second;
}

Rule Rules::string(const Notation& notation, Count characters) {
  if (characters.min > characters.max) return kNever;
  return add({.kind = Kind::text,
              .text = std::string(notation.terminator),
              .count = characters,
              .escapes = notation.escapes});
}

void Rules::spend(size_t units) {
  spent_ += units;
  if (spent_ > kMaxUnits) fail("it needs more than {} grammar rules: simplify it", kMaxUnits);
}

Rule Rules::add(GrammarNode node) {
  spend(1 + node.text.size() / 64 + node.parts.size() / 16);
  nodes_.push_back(std::move(node));
  return static_cast<Rule>(nodes_.size() - 1);
}

std::vector<bool> Rules::satisfiable(Rule first) const {
  const size_t count = size() - first;
  std::vector<std::vector<size_t>> users(count);
  std::vector<size_t> lacking(count);  // how many more of its parts must prove satisfiable
  std::vector<size_t> proven;
  const auto credit = [&](size_t user) {
    if (lacking[user] == 0) return;
    if (--lacking[user] == 0) proven.push_back(user);
  };
  for (size_t index = 0; index < count; ++index) {
    const GrammarNode& node = nodes_[first + index];
    std::span<const Rule> parts = node.parts;
    if (node.kind == Kind::sequence) lacking[index] = parts.size();
    if (node.kind == Kind::list) {
      parts = parts.first(node.count.min > 0 ? node.count.min : parts.size() - 1);
      lacking[index] = std::max(node.count.min, 1U);
    }
    if (node.kind == Kind::choice || (node.kind == Kind::repeat && node.count.min > 0)) {
      lacking[index] = 1;
    }
    if (lacking[index] == 0) proven.push_back(index);
    for (const Rule part : parts) {
      if (part >= first) {
        users[part - first].push_back(index);
      } else if (part != kNever) {
        credit(index);
      }
    }
  }
  std::vector<bool> result(count);
  while (!proven.empty()) {
    const size_t index = proven.back();
    proven.pop_back();
    result[index] = true;
    for (const size_t user : users[index]) credit(user);
  }
  return result;
}

}  // namespace tensai
