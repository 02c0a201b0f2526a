#pragma once

#include <bitset>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "host/text/constraint/effort.hpp"
#include "host/text/constraint/notation.hpp"

namespace tensai {

using Rule = uint32_t;
using ByteSet = std::bitset<256>;

constexpr Rule kNever = 0;
constexpr Rule kEmpty = 1;
constexpr uint32_t kUnbounded = UINT32_MAX;

struct Count {
  uint32_t min = 0;
  uint32_t max = kUnbounded;
};

struct GrammarNode {
  enum class Kind { choice, sequence, repeat, list, literal, marker, byte, text };

  Kind kind;
  // A list's are its required items, its optional ones, the one that may repeat and the separator.
  std::vector<Rule> parts;
  std::string text;  // a literal's or a marker's, or a text's terminator
  ByteSet bytes;
  Count count;           // of a repeat's part, a text's characters or a list's required items
  bool is_run = false;   // a repeat whose part is one character, many times
  bool escapes = false;  // in a text
};

ByteSet byte_range(unsigned char first, unsigned char last);
ByteSet bytes_of(std::string_view members);

// A context-free grammar over bytes, and its builder. It must not be left-recursive.
class Rules {
 public:
  Rules();

  Rule choice(std::vector<Rule> parts);
  Rule sequence(std::vector<Rule> parts);
  Rule optional(Rule part) { return choice({part, kEmpty}); }
  // Counted while matching, so the size of a bound costs nothing.
  Rule repeat(Rule part, Count count = {});
  // The same for a part that matches exactly one character, which masks can make use of.
  Rule run(Rule character, Count count);
  // One item or more, with the separator between them: the required ones in their order, each
  // optional one once anywhere, and `other` any number of times after the required ones.
  Rule list(std::vector<Rule> required, const std::vector<Rule>& optional, Rule other,
            Rule separator);
  static constexpr int kMostUnordered = 32;  // optional items of a list
  Rule literal(std::string_view text);
  Rule one_of(std::vector<std::string> texts);
  Rule byte(const ByteSet& bytes);
  // Literal text, except that each <tag> or [TAG] which the vocabulary has a token for must be that
  // token. Control tokens are allowed nowhere else.
  Rule markup(std::string_view text);
  // UTF-8 that does not hold the terminator.
  Rule text(std::string_view terminator) {
    return string({.terminator = terminator, .escapes = false});
  }
  // The inside of a string.
  Rule string(const Notation& notation, Count characters = {});

  // A rule that is defined later, for recursion.
  Rule declare() { return add({.kind = GrammarNode::Kind::choice}); }
  void define(Rule declared, Rule as) { nodes_[declared].parts = {as}; }

  // Counts work against the limit on a grammar's size, and fails past it.
  void spend(size_t units);

  const GrammarNode& operator[](Rule rule) const { return nodes_[rule]; }
  size_t size() const { return nodes_.size(); }
  // For each rule from `first` on, whether any finite text matches it. Earlier ones are taken to.
  std::vector<bool> satisfiable(Rule first = 0) const;

  // A reply is one or the other.
  Rule answer = kNever;
  Rule calls = kNever;
  Effort effort;  // of all the schemas together

 private:
  Rule add(GrammarNode node);
  Rule marker(std::string_view text);
  Rule branches(std::span<const std::string> sorted, size_t start);

  std::vector<GrammarNode> nodes_;
  std::map<std::string, Rule, std::less<>> markers_;
  size_t spent_ = 0;
};

}  // namespace tensai
