#include "host/text/constraint/constraint.hpp"

#include <algorithm>
#include <cassert>
#include <limits>
#include <utility>

#include "host/text/constraint/token_trie.hpp"

namespace tensai {
namespace {

// Makes the answer rule cover the whole reply.
void add_preamble(Rules& rules, const Preamble& preamble, bool leading_space) {
  Rule reasoning = kEmpty;
  if (!preamble.closer.empty()) {
    reasoning = rules.sequence({rules.markup(preamble.opener), rules.text(preamble.closer),
                                rules.markup(preamble.closer), rules.markup(preamble.after_closer),
                                rules.repeat(rules.literal("\n"), {.max = 2})});
    if (!preamble.opener.empty()) reasoning = rules.optional(reasoning);
  }
  const Rule answer = rules.sequence({rules.markup(preamble.answer_header), rules.answer});
  // The decoder drops this space.
  const Rule space = leading_space ? rules.optional(rules.literal(" ")) : kEmpty;
  rules.answer = rules.sequence({space, reasoning, rules.choice({answer, rules.calls})});
}

Automaton automaton_for(Rules rules, const Tokenizer& tokenizer) {
  std::map<Rule, Token> markers;
  for (Rule rule = 0; rule < rules.size(); ++rule) {
    if (rules[rule].kind != GrammarNode::Kind::marker) continue;
    const std::vector<Token> tokens = tokenizer.encode({rules[rule].text});
    if (tokens.size() == 1 && tokenizer.piece(tokens[0]) == rules[rule].text) {
      markers[rule] = tokens[0];
    }
  }
  return {std::move(rules), std::move(markers)};
}

}  // namespace

class Matcher::Walk {
 public:
  Walk(Rules rules, std::shared_ptr<const TokenTrie> trie)
      : trie_(std::move(trie)),
        root_(rules.answer),
        automaton_(automaton_for(std::move(rules), trie_->tokenizer())),
        state_(automaton_.start(root_)) {}

  std::span<const uint8_t> allowed(std::span<const Token> end_tokens) {
    if (!allowed_.empty()) return allowed_;
    const Automaton::Room room = automaton_.room(state_);
    trie_->find_allowed(automaton_, state_, lengths_in(room.character), room.count, allowed_);
    for (const Token token : end_tokens) {
      allowed_.at(token) = automaton_.is_complete(state_) ? 1 : 0;
    }
    for (const auto& [rule, token] : automaton_.marker_tokens()) {
      if (automaton_.after_marker(state_, token) != Automaton::kDead) allowed_[token] = 1;
    }
    return allowed_;
  }

  void advance(Token token) {
    Automaton::State next = automaton_.after_marker(state_, token);
    if (next == Automaton::kDead) {
      next = state_;
      for (const char byte : trie_->tokenizer().piece(token)) {
        next = automaton_.after_byte(next, byte);
      }
    }
    if (next == Automaton::kDead) {
      // The mask allowed it by its length, for a stack that too many others have crowded out.
      const Automaton::Room room = automaton_.room(state_);
      const uint8_t length = lengths_in(room.character).of_token.at(token);
      assert(length <= room.count && length != TokenTrie::kMixed);
      next = automaton_.after_characters(room, length);
    }
    // Within a string of any length, one mask serves token after token.
    if (next == state_) return;
    allowed_.clear();
    state_ = automaton_.trim(next);
  }

 private:
  const TokenTrie::Lengths& lengths_in(Rule character) {
    constexpr size_t kMostKept = 8;
    if (character == kNever) return trie_->plain_lengths();
    if (const auto known = lengths_.find(character); known != lengths_.end()) return known->second;
    if (lengths_.size() == kMostKept) lengths_.clear();
    return lengths_[character] = trie_->lengths_in(automaton_, character);
  }

  std::shared_ptr<const TokenTrie> trie_;
  Rule root_;
  Automaton automaton_;
  Automaton::State state_;
  std::vector<uint8_t> allowed_;  // for state_, or empty
  std::map<Rule, TokenTrie::Lengths> lengths_;
};

std::shared_ptr<const TokenTrie> make_token_trie(const Tokenizer& tokenizer) {
  return std::make_shared<TokenTrie>(tokenizer);
}

Matcher::Matcher(const Constraint& constraint, const Preamble& preamble) {
  Rules rules = constraint.grammar.rules();
  add_preamble(rules, preamble, constraint.tokens->tokenizer().adds_leading_space());
  walk_ = std::make_unique<Walk>(std::move(rules), constraint.tokens);
}

Matcher::Matcher(Matcher&&) noexcept = default;
Matcher& Matcher::operator=(Matcher&&) noexcept = default;
Matcher::~Matcher() = default;

void Matcher::mask(std::span<float> logits, std::span<const Token> end_tokens) {
  constexpr float kForbidden = -std::numeric_limits<float>::infinity();
  const std::span<const uint8_t> allowed = walk_->allowed(end_tokens);
  // A model's rows may be padded past its vocabulary.
  const size_t known = std::min(allowed.size(), logits.size());
  for (size_t i = 0; i < known; ++i) logits[i] = allowed[i] != 0 ? logits[i] : kForbidden;
  std::ranges::fill(logits.subspan(known), kForbidden);
}

void Matcher::advance(Token token) { walk_->advance(token); }

}  // namespace tensai
