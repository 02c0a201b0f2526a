#pragma once

#include <array>
#include <boost/container_hash/hash.hpp>
#include <boost/unordered/unordered_flat_map.hpp>
#include <map>
#include <optional>

#include "host/core/support/token.hpp"
#include "host/text/constraint/rules.hpp"

namespace tensai {

// A deterministic automaton for a grammar, built as it is explored. A state is the set of parser
// stacks that the text so far leaves open; from any state but kDead the text can be completed.
class Automaton {
 public:
  using State = uint32_t;
  static constexpr State kDead = 0;

  // A marker that has no entry in `tokens` is spelled out.
  Automaton(Rules rules, std::map<Rule, Token> tokens);

  State start(Rule rule);
  State after_byte(State state, uint8_t byte) {
    const State known = transitions_[state][byte];
    return known != kUnknown ? known : explore(state, byte);
  }
  State after_marker(State state, Token token);

  bool is_complete(State state) const;
  // How many characters of one kind, whichever they are, can surely follow.
  struct Room {
    Rule character = kNever;  // or never, for the plain ones
    uint32_t count = 0;
    uint32_t stack = 0;  // that takes them
  };
  Room room(State state) const;
  // After so many of those characters, by that stack alone.
  State after_characters(const Room& room, size_t count);
  // Whether exploring has cost so much since the last trim that a mask should do no more than it
  // must.
  bool is_overworked() const { return work_ > kMaxWork; }
  const std::map<Rule, Token>& marker_tokens() const { return tokens_; }

  // Forgets what has been explored if that has grown large. Only the returned state stays valid.
  State trim(State state);

 private:
  static constexpr State kUnknown = UINT32_MAX;
  static constexpr size_t kMaxWork = 2'000'000;

  // A stack is the index of its top frame.
  using Stack = uint32_t;
  static constexpr Stack kFinished = 0;

  struct Frame {
    Rule rule = kNever;
    Stack below = kFinished;
    uint32_t position = 0;  // in a sequence, a literal, a text's terminator or required items
    uint32_t count = 0;     // repeats or characters; for a list, a bit for each optional item taken
    uint8_t place = 0;      // within a text's character; for a list, 1 right after an item

    bool operator==(const Frame&) const = default;
  };
  struct FrameHash {
    size_t operator()(const Frame& frame) const;
  };

  void clear();
  Stack intern(const Frame& frame);
  State intern(const std::vector<Stack>& stacks);
  State explore(State state, uint8_t byte);
  std::optional<Stack> consume(Frame frame, uint8_t byte);
  std::optional<Stack> consume_text(Frame frame, uint8_t byte);
  // The state for `pending_`, once each stack has something to match on top.
  State settle();
  bool expand(Frame frame);
  void expand_list(Frame frame);
  void enter(Rule rule, Stack below);

  Rules rules_;
  std::vector<bool> satisfiable_;
  std::map<Rule, Token> tokens_;

  std::vector<Frame> frames_;
  boost::unordered_flat_map<Frame, Stack, FrameHash> stack_of_;
  std::vector<uint32_t> visited_;  // for each stack, the last round of settle() that saw it
  uint32_t round_ = 0;
  size_t work_ = 0;  // in stacks looked at
  std::vector<std::vector<Stack>> states_;
  boost::unordered_flat_map<std::vector<Stack>, State> state_of_;
  std::vector<std::array<State, 256>> transitions_;
  std::vector<Stack> pending_;
  std::vector<Stack> settled_;
};

}  // namespace tensai
