#include "host/text/chat/shapes.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "host/text/chat/call_history.hpp"
#include "host/text/chat/probe.hpp"
#include "host/text/chat/repairs.hpp"
#include "host/text/jinja/printing.hpp"

namespace tensai {
namespace {

using jinja::Dict;
using jinja::Source;
using jinja::Text;
using jinja::Value;

// The names that clients and templates have for an assistant's reasoning.
constexpr std::array<std::string_view, 3> kReasoningFields{"reasoning_content", "reasoning",
                                                           "thinking"};

// Puts a question to the probe at most once for each argument.
template <class... Key>
auto once(Probe& probe, bool (Probe::*question)(Key...)) {
  return [&probe, question, answers = std::map<std::tuple<Key...>, bool>()](Key... key) mutable {
    const auto [answer, is_new] = answers.try_emplace({key...});
    if (is_new) answer->second = (probe.*question)(key...);
    return answer->second;
  };
}

void adapt_content(std::vector<Message>& messages, Probe& probe) {
  auto shows_content = once(probe, &Probe::shows_content);
  auto shows_text_parts = once(probe, &Probe::shows_text_parts);
  auto prints_null_content = once(probe, &Probe::prints_null_content);
  auto shows_answer_with_empty_calls = once(probe, &Probe::shows_answer_with_empty_calls);
  for (Message& message : messages) {
    if (turn_of(message) == Turn::kDeveloper && !shows_content(Turn::kDeveloper)) {
      set_role(message, "system");
    }
    const Turn turn = turn_of(message);
    if (turn == Turn::kAnswer && message["tool_calls"].is_list() &&
        !shows_answer_with_empty_calls()) {
      message = without(message, "tool_calls");
    }
    const Value& content = message["content"];
    if ((content.is_list() && !shows_text_parts(turn)) ||
        (content.is_none() && prints_null_content(turn))) {
      message.set("content", content_as_text(message));
    }
  }
}

void adapt_reasoning(std::vector<Message>& messages, Probe& probe) {
  auto shows = once(probe, &Probe::shows_reasoning);
  for (Message& message : messages) {
    const auto holds = [&](std::string_view field) { return message[field].truthy(); };
    const auto arrives = [&](std::string_view field) { return holds(field) && shows(field); };
    const auto given = std::ranges::find_if(kReasoningFields, holds);
    if (given == kReasoningFields.end() || std::ranges::any_of(kReasoningFields, arrives)) continue;
    const auto wanted = std::ranges::find_if(kReasoningFields, std::ref(shows));
    if (wanted != kReasoningFields.end()) message.set(*wanted, message[*given]);
  }
}

Dict with_arguments_in(ArgumentsForm form, const Dict& call) {
  const Dict& function = function_of(call);
  Value arguments = function["arguments"];
  if (form == ArgumentsForm::kMapping && arguments.is_text()) {
    arguments = parse_arguments(arguments.text().view());
  } else if (form == ArgumentsForm::kString && arguments.is_dict()) {
    arguments = Text(jinja::to_json(arguments).view(), Source::kRequest);
  } else {
    return call;
  }
  return with_function(call, with(function, "arguments", std::move(arguments)));
}

void adapt_arguments(std::vector<Message>& messages, Probe& probe) {
  const auto adapt = [&](const Dict& call) {
    return with_arguments_in(probe.arguments_form(), call);
  };
  for (Message& message : messages) {
    if (turn_of(message) != Turn::kCall) continue;
    message.set("tool_calls", change_each(message["tool_calls"], adapt));
  }
}

void adapt_instructions(Conversation& conversation, Probe& probe) {
  const std::vector<Message>& messages = conversation.messages;
  const auto opening = [&] {
    return std::span(messages.begin(), std::ranges::find_if_not(messages, is_instruction));
  };
  const auto rest = std::span(messages).subspan(opening().size());
  const auto late = std::ranges::find_if(rest, is_instruction);
  if (late != rest.end() && probe.drops_or_moves_late(*late)) {
    give_late_instructions_to_user(conversation);
  }
  if (opening().empty() || !probe.drops_opening(opening())) return;
  merge_opening_instructions(conversation);
  if (probe.drops_opening(opening())) fold_instructions_into_first_question(conversation);
}

// Among equally near ones, the greater. If the template takes none, it gets none.
void adapt_effort(Dict& variables, const Probe& probe) {
  constexpr std::string_view kKey = "reasoning_effort";
  constexpr std::string_view kEfforts[] = {"minimal", "low", "medium", "high", "xhigh", "max"};
  if (!variables[kKey].is_text() || probe.accepts_variables()) return;
  const Dict given = variables;
  const auto asked = std::ranges::find(kEfforts, given[kKey].text().view()) - kEfforts;
  for (ptrdiff_t distance = 1; distance < std::ssize(kEfforts); ++distance) {
    for (const ptrdiff_t index : {asked + distance, asked - distance}) {
      if (index < 0 || std::max(index, asked) >= std::ssize(kEfforts)) continue;
      variables.set(kKey, Text(kEfforts[index]));
      if (probe.accepts_variables()) return;
    }
  }
  variables = without(given, kKey);
  if (!probe.accepts_variables()) variables = given;
}

}  // namespace

void adapt_shapes(Conversation& conversation, const RenderFunction& render,
                  const SpellCalls& spell) {
  Probe probe(render, conversation.variables);
  adapt_effort(conversation.variables, probe);
  if (spell) keep_calls_and_results(conversation.messages, probe, spell);
  adapt_content(conversation.messages, probe);
  adapt_instructions(conversation, probe);
  adapt_reasoning(conversation.messages, probe);
  adapt_arguments(conversation.messages, probe);
}

}  // namespace tensai
