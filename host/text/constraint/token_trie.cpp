#include "host/text/constraint/token_trie.hpp"

#include <algorithm>
#include <ranges>

#include "host/text/constraint/characters.hpp"

namespace tensai {
namespace {

std::vector<std::pair<std::string_view, Token>> sorted_pieces(const Tokenizer& tokenizer) {
  std::vector<std::pair<std::string_view, Token>> pieces;
  const auto size = static_cast<Token>(tokenizer.size());
  const auto ends = tokenizer.end_tokens();
  for (Token token = 0; token < size; ++token) {
    const std::string_view piece = tokenizer.piece(token);
    if (!piece.empty() && !tokenizer.is_control(token) && std::ranges::count(ends, token) == 0) {
      pieces.emplace_back(piece, token);
    }
  }
  std::ranges::sort(pieces);
  return pieces;
}

}  // namespace

template <class State, class Step>
TokenTrie::Lengths TokenTrie::measure(State start, State dead, Step step) const {
  Lengths lengths{std::vector(tokenizer_.size(), kMixed), std::vector(branches_.size(), kMixed)};
  std::vector<std::pair<State, uint8_t>> path(height_ + 1, {start, 0});  // and its characters
  std::vector<uint32_t> reached;
  for (uint32_t index = 0; index < branches_.size();) {
    const Branch& branch = branches_[index];
    auto [state, count] = path[branch.depth];
    state = step(state, branch.byte);
    if (state == dead || (state == start && ++count == kMixed)) {
      index = branch.end;
      continue;
    }
    if (branch.token >= 0 && state == start) lengths.of_token[branch.token] = count;
    path[branch.depth + 1] = {state, count};
    reached.push_back(index++);
  }
  for (const uint32_t index : reached | std::views::reverse) {
    const Branch& branch = branches_[index];
    uint8_t longest = branch.token >= 0 ? lengths.of_token[branch.token] : 0;
    for (uint32_t child = index + 1; child < branch.end; child = branches_[child].end) {
      longest = std::max(longest, lengths.longest[child]);
    }
    lengths.longest[index] = longest;
  }
  for (const auto& [twin, original] : twins_) lengths.of_token[twin] = lengths.of_token[original];
  return lengths;
}

TokenTrie::TokenTrie(const Tokenizer& tokenizer) : tokenizer_(tokenizer) {
  std::vector<size_t> path;  // the branches that spell the previous piece
  std::string_view previous;
  for (const auto& [piece, token] : sorted_pieces(tokenizer)) {
    if (piece == previous) {
      twins_.emplace_back(token, branches_.back().token);
      continue;
    }
    path.resize(std::ranges::mismatch(piece, previous).in1 - piece.begin());
    for (const uint8_t byte : piece.substr(path.size())) {
      branches_.push_back({.depth = static_cast<uint32_t>(path.size()), .byte = byte});
      path.push_back(branches_.size() - 1);
    }
    branches_.back().token = token;
    for (const size_t index : path) branches_[index].end = branches_.size();
    height_ = std::max(height_, piece.size());
    previous = piece;
  }
  plain_lengths_ = measure(Place::between, Place::invalid, after_plain_byte);
}

TokenTrie::Lengths TokenTrie::lengths_in(Automaton& automaton, Rule character) const {
  const Automaton::State start = automaton.start(character);
  return measure(start, Automaton::kDead, [&](Automaton::State state, uint8_t byte) {
    const Automaton::State next = automaton.after_byte(state, byte);
    return automaton.is_complete(next) ? start : next;
  });
}

void TokenTrie::find_allowed(Automaton& automaton, Automaton::State state, const Lengths& lengths,
                             uint32_t room, std::vector<uint8_t>& allowed) const {
  // Inside a string nearly every token is allowed. Lengths settle those, and the walk skips them.
  const uint8_t most = std::min<uint32_t>(room, kMixed - 1);
  allowed.resize(lengths.of_token.size());
  std::ranges::transform(lengths.of_token, allowed.begin(),
                         [most](uint8_t length) { return length <= most; });

  std::vector<Automaton::State> states(height_ + 1, state);
  for (size_t index = 0; index < branches_.size();) {
    const Branch& branch = branches_[index];
    // Tokens of one byte can spell the rest.
    const bool skips =
        lengths.longest[index] <= most || (branch.depth > 0 && automaton.is_overworked());
    const Automaton::State next =
        skips ? Automaton::kDead : automaton.after_byte(states[branch.depth], branch.byte);
    if (next == Automaton::kDead) {
      index = branch.end;
      continue;
    }
    if (branch.token >= 0) allowed[branch.token] = 1;
    states[branch.depth + 1] = next;
    ++index;
  }
  for (const auto& [twin, original] : twins_) allowed[twin] = allowed[original];
}

}  // namespace tensai
