#include "host/text/constraint/automaton.hpp"

#include <algorithm>
#include <utility>

#include "host/text/constraint/characters.hpp"

namespace tensai {
namespace {

using Kind = GrammarNode::Kind;

// An ambiguous grammar can double its stacks at each level of nesting. Dropping some only narrows
// what may follow.
constexpr size_t kMaxStacks = 1024;
constexpr size_t kMaxStates = 2048;
constexpr size_t kMaxFrames = 1 << 20;

// Without an upper bound, all counts from the lower one on are the same state.
uint32_t one_more(uint32_t count, Count bounds) {
  return bounds.max == kUnbounded && count >= bounds.min ? count : count + 1;
}

// How much of the terminator a text ends with, if `byte` follows `matched` bytes of it.
uint32_t matched_after(std::string_view terminator, uint32_t matched, char byte) {
  for (uint32_t size = matched + 1; size-- > 0;) {
    const bool fits = terminator.substr(0, matched).ends_with(terminator.substr(0, size));
    if (fits && terminator[size] == byte) return size + 1;
  }
  return 0;
}

}  // namespace

size_t Automaton::FrameHash::operator()(const Frame& frame) const {
  size_t hash = frame.rule;
  for (const size_t field : {frame.below, frame.position, frame.count, uint32_t{frame.place}}) {
    hash = hash * 0x9e3779b97f4a7c15 + field;
  }
  return hash;
}

Automaton::Automaton(Rules rules, std::map<Rule, Token> tokens)
    : rules_(std::move(rules)), satisfiable_(rules_.satisfiable()), tokens_(std::move(tokens)) {
  clear();
}

void Automaton::clear() {
  frames_ = {Frame{}};
  stack_of_.clear();
  visited_ = {0};
  round_ = 0;
  states_.clear();
  state_of_.clear();
  transitions_.clear();
  intern(std::vector<Stack>{});
}

Automaton::Stack Automaton::intern(const Frame& frame) {
  const auto [entry, is_new] = stack_of_.try_emplace(frame, frames_.size());
  if (is_new) {
    frames_.push_back(frame);
    visited_.push_back(0);
  }
  return entry->second;
}

Automaton::State Automaton::intern(const std::vector<Stack>& stacks) {
  const auto [entry, is_new] = state_of_.try_emplace(stacks, states_.size());
  if (is_new) {
    states_.push_back(stacks);
    transitions_.emplace_back().fill(kUnknown);
    work_ += 32;
  }
  return entry->second;
}

Automaton::State Automaton::start(Rule rule) {
  enter(rule, kFinished);
  return settle();
}

Automaton::State Automaton::explore(State state, uint8_t byte) {
  work_ += states_[state].size();
  for (const Stack stack : states_[state]) {
    if (const auto next = consume(frames_[stack], byte)) pending_.push_back(*next);
  }
  const State next = settle();
  return transitions_[state][byte] = next;
}

Automaton::State Automaton::after_marker(State state, Token token) {
  for (const Stack stack : states_[state]) {
    const auto entry = tokens_.find(frames_[stack].rule);
    if (entry != tokens_.end() && entry->second == token) pending_.push_back(frames_[stack].below);
  }
  return settle();
}

std::optional<Automaton::Stack> Automaton::consume(Frame frame, uint8_t byte) {
  const GrammarNode& node = rules_[frame.rule];
  switch (node.kind) {
    case Kind::marker:
    case Kind::literal:
      if (static_cast<uint8_t>(node.text[frame.position]) != byte) return std::nullopt;
      if (tokens_.contains(frame.rule)) return std::nullopt;
      return ++frame.position == node.text.size() ? frame.below : intern(frame);
    case Kind::byte:
      return node.bytes[byte] ? std::optional(frame.below) : std::nullopt;
    case Kind::text:
      return consume_text(frame, byte);
    default:
      return std::nullopt;
  }
}

std::optional<Automaton::Stack> Automaton::consume_text(Frame frame, uint8_t byte) {
  const GrammarNode& node = rules_[frame.rule];
  const std::string& terminator = node.text;
  Place place{frame.place};
  if (place == Place::between) {
    if (frame.count == node.count.max) return std::nullopt;
    frame.count = one_more(frame.count, node.count);
  }
  place = node.escapes ? after_json_byte(place, byte) : after_raw_byte(place, byte);
  if (place == Place::invalid) return std::nullopt;
  frame.place = static_cast<uint8_t>(place);
  if (!terminator.empty()) {
    frame.position = matched_after(terminator, frame.position, static_cast<char>(byte));
    if (frame.position == terminator.size()) return std::nullopt;
  }
  return intern(frame);
}

Automaton::State Automaton::settle() {
  if (pending_.empty()) return kDead;
  ++round_;
  settled_.clear();
  while (!pending_.empty() && settled_.size() < kMaxStacks) {
    const Stack stack = pending_.back();
    pending_.pop_back();
    ++work_;
    if (std::exchange(visited_[stack], round_) == round_) continue;
    if (stack == kFinished || expand(frames_[stack])) settled_.push_back(stack);
  }
  pending_.clear();
  std::ranges::sort(settled_);
  return intern(settled_);
}

// Queues the stacks that this one leads to without input, and says whether it stays open itself.
bool Automaton::expand(Frame frame) {
  const GrammarNode& node = rules_[frame.rule];
  switch (node.kind) {
    case Kind::choice:
      for (const Rule part : node.parts) enter(part, frame.below);
      return false;
    case Kind::sequence: {
      const Rule part = node.parts[frame.position++];
      enter(part, frame.position == node.parts.size() ? frame.below : intern(frame));
      return false;
    }
    case Kind::repeat:
      if (frame.count >= node.count.min) pending_.push_back(frame.below);
      if (frame.count >= node.count.max) return false;
      frame.count = one_more(frame.count, node.count);
      enter(node.parts[0], intern(frame));
      return node.is_run;  // it takes no input, but room() looks for it
    case Kind::list:
      expand_list(frame);
      return false;
    case Kind::text:
      if (Place{frame.place} == Place::between && frame.count >= node.count.min) {
        pending_.push_back(frame.below);
      }
      return true;
    default:
      return true;
  }
}

void Automaton::expand_list(Frame frame) {
  const GrammarNode& node = rules_[frame.rule];
  const uint32_t required = node.count.min;
  const size_t other = node.parts.size() - 2;
  const bool follows_item = frame.place != 0;
  bool may_go_on = false;
  const auto offer = [&](size_t item, uint32_t position, uint32_t taken) {
    if (!satisfiable_[node.parts[item]]) return;
    may_go_on = true;
    if (follows_item) return;
    enter(node.parts[item], intern(Frame{frame.rule, frame.below, position, taken, 1}));
  };
  if (frame.position < required) offer(frame.position, frame.position + 1, frame.count);
  for (size_t item = required; item < other; ++item) {
    const uint32_t bit = 1U << (item - required);
    if ((frame.count & bit) == 0) offer(item, frame.position, frame.count | bit);
  }
  if (frame.position == required) offer(other, frame.position, frame.count);
  if (!follows_item) return;
  if (frame.position == required) pending_.push_back(frame.below);
  frame.place = 0;
  if (may_go_on) enter(node.parts.back(), intern(frame));
}

void Automaton::enter(Rule rule, Stack below) {
  if (satisfiable_[rule]) pending_.push_back(rule == kEmpty ? below : intern(Frame{rule, below}));
}

bool Automaton::is_complete(State state) const {
  return state != kDead && states_[state].front() == kFinished;
}

Automaton::Room Automaton::room(State state) const {
  Room most;
  for (const Stack stack : states_[state]) {
    const Frame& frame = frames_[stack];
    const GrammarNode& node = rules_[frame.rule];
    const bool takes_plain = node.kind == Kind::text && Place{frame.place} == Place::between &&
                             frame.position == 0 && (node.text.empty() || node.text[0] == '<');
    const uint32_t count = node.count.max - frame.count;
    if ((takes_plain || node.is_run) && count > most.count) {
      most = {node.is_run ? node.parts[0] : kNever, count, stack};
    }
  }
  return most;
}

Automaton::State Automaton::after_characters(const Room& room, size_t count) {
  Frame frame = frames_[room.stack];
  for (; count > 0; --count) frame.count = one_more(frame.count, rules_[frame.rule].count);
  pending_.push_back(intern(frame));
  return settle();
}

Automaton::State Automaton::trim(State state) {
  work_ = 0;
  if (states_.size() < kMaxStates && frames_.size() < kMaxFrames) return state;
  std::vector<Stack> stacks = std::move(states_[state]);
  std::vector<Frame> frames = std::move(frames_);
  clear();
  // A frame comes after the one below it, so one pass down marks and one pass up copies.
  std::vector<bool> live(frames.size());
  for (const Stack stack : stacks) live[stack] = true;
  for (size_t i = frames.size() - 1; i > 0; --i) {
    if (live[i]) live[frames[i].below] = true;
  }
  std::vector<Stack> moved_to(frames.size(), kFinished);
  for (size_t i = 1; i < frames.size(); ++i) {
    if (!live[i]) continue;
    frames[i].below = moved_to[frames[i].below];
    moved_to[i] = intern(frames[i]);
  }
  for (Stack& stack : stacks) stack = moved_to[stack];
  return intern(stacks);
}

}  // namespace tensai
