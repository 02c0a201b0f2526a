#include "host/constraint/token_trie.hpp"

#include <algorithm>

#include "host/constraint/characters.hpp"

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

TokenTrie::TokenTrie(const Tokenizer& tokenizer)
    : tokenizer_(tokenizer), plain_lengths_(tokenizer.size(), kNotPlain) {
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
    plain_lengths_[token] = plain_length(piece);
    for (const size_t index : path) {
      branches_[index].end = branches_.size();
      branches_[index].longest = std::max(branches_[index].longest, plain_lengths_[token]);
    }
    height_ = std::max(height_, piece.size());
    previous = piece;
  }
}

void TokenTrie::find_allowed(Automaton& automaton, Automaton::State state,
                             std::vector<uint8_t>& allowed) const {
  // Inside a string nearly every token is allowed. Lengths settle those, and the walk skips them.
  const uint8_t room = std::min<uint32_t>(automaton.plain_room(state), kNotPlain - 1);
  allowed.resize(plain_lengths_.size());
  std::ranges::transform(plain_lengths_, allowed.begin(),
                         [room](uint8_t length) { return length <= room; });

  std::vector<Automaton::State> states(height_ + 1, state);
  for (size_t index = 0; index < branches_.size();) {
    const Branch& branch = branches_[index];
    const Automaton::State next = branch.longest <= room
                                      ? Automaton::kDead
                                      : automaton.after_byte(states[branch.depth], branch.byte);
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
