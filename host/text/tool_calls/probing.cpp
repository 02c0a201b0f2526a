// Renders made-up turns through a template, to see how its model spells them.
#include <algorithm>

#include "host/text/tool_calls/convention.hpp"
#include "host/text/tool_calls/pattern.hpp"
#include "tensai/error.hpp"

namespace tensai {
namespace {

constexpr std::string_view kQuestion = "probed_question";
constexpr std::string_view kAnswer = "probed_answer";
constexpr std::string_view kReasoning = "probed_reasoning";

// Empty if the template rejects it.
std::string rendered(const ChatTemplate& chat_template, const std::vector<ChatMessage>& turns,
                     ChatExtras extras, std::optional<bool> thinks = {}) {
  std::vector<ChatMessage> messages{{"user", std::string(kQuestion)}};
  messages.insert(messages.end(), turns.begin(), turns.end());
  extras.asks_for_reply = turns.empty();
  try {
    return chat_template.render(ChatRequest(messages, thinks, extras)).text;
  } catch (const Error&) {
    return "";
  }
}

// Empty too if it is far longer than any true turn, since a template is not trusted.
std::string after_question(const std::string& text) {
  constexpr size_t kLongestTurn = 8192;
  const size_t question = text.find(kQuestion);
  if (question == kNowhere || text.size() - question > kLongestTurn) return "";
  return text.substr(question + kQuestion.size());
}

// Less the prompt for a reply, and what a turn with an answer has around that too.
std::string calls_within(std::string_view turn, std::string_view prompt, std::string_view answered,
                         std::span<const std::string> ends, std::span<const std::string> closers) {
  const size_t answer = answered.find(kAnswer);
  if (answer == kNowhere) return "";
  turn.remove_prefix(turn.starts_with(prompt) ? prompt.size()
                                              : common_start(turn, answered.substr(0, answer)));
  turn.remove_suffix(common_ending(turn, answered.substr(answer + kAnswer.size())));
  const size_t last_value = turn.rfind("probed_c");
  for (const std::string& end : ends) turn = turn.substr(0, turn.find(end, last_value));
  // Some close the reasoning, though it is empty, only before calls.
  for (const std::string_view atom : atoms_of(turn.substr(0, turn.find("probed_")))) {
    if (std::ranges::count(closers, atom) != 0) {
      turn = {atom.end(), turn.end()};
    }
  }
  return std::string(trimmed(turn));
}

}  // namespace

std::optional<Convention> find_convention(const ChatTemplate& chat_template,
                                          std::string_view source, const CallMarkers& own,
                                          std::span<const std::string> ends) {
  const std::vector<ChatCall> calls = sample_calls();
  ChatExtras extras;
  for (const ChatCall& call : calls) {
    extras.tools.push_back({call.name, "Does it.", std::string(kSampleParameters)});
  }
  const std::string prompt = rendered(chat_template, {}, extras);
  if (!mentions(prompt, calls[0].name)) return std::nullopt;
  if (!own.opener.empty()) return declared_convention(own);

  const auto turn_with = [&](const ChatMessage& turn) {
    return after_question(rendered(chat_template, {turn}, extras));
  };
  const std::string answered = turn_with({"assistant", std::string(kAnswer)});
  std::vector<std::string> closers{find_reasoning_markers(chat_template).closer};
  for (const auto& known : known_spellings().reasoning) closers.push_back(known.closer);
  const auto sample = [&](const std::vector<ChatCall>& made) {
    return calls_within(turn_with({.role = "assistant", .calls = made}), after_question(prompt),
                        answered, ends, closers);
  };
  const std::string one = sample({calls[0]});
  if (!mentions(one, "text_a")) return described_convention(source);
  std::optional<Convention> convention = derive_convention({one, sample(calls)});
  if (convention) convention->has_cdata = mentions(source, "<![CDATA[");
  return convention;
}

ReasoningMarkers find_reasoning_markers(const ChatTemplate& chat_template) {
  const ChatMessage reasoned{"assistant", std::string(kAnswer), std::string(kReasoning)};
  const std::string turn = after_question(rendered(chat_template, {reasoned}, {}, true));
  const size_t start = turn.find(kReasoning);
  const size_t answer = turn.find(kAnswer, start);
  if (answer == kNowhere) return {};
  const size_t end = start + kReasoning.size();
  const auto before = atoms_of(trimmed(std::string_view(turn).substr(0, start)));
  const std::string_view closer = trimmed(std::string_view(turn).substr(end, answer - end));
  if (before.empty() || !is_marker(before.back()) || !is_marker(closer) ||
      atoms_of(closer).size() != 1) {
    return {};
  }
  return {std::string(before.back()), std::string(closer)};
}

}  // namespace tensai
