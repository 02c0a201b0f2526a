#include "host/chat/shapes.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "host/chat/probe.hpp"
#include "host/jinja/json_reader.hpp"
#include "host/jinja/printing.hpp"
#include "host/support/fail.hpp"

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

Value parse_arguments(std::string_view json) {
  // Clients send an empty string for a call without arguments.
  return json.empty() ? Dict() : jinja::read_json(json, Source::kRequest).dict();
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
  for (size_t i = 0; i < messages.size(); ++i) {
    if (turn_of(messages[i]) != Turn::kCall) continue;
    const ArgumentsForm form = probe.arguments_form();
    size_t index = 0;
    const auto adapt = [&](const Dict& call) {
      ++index;
      try {
        return with_arguments_in(form, call);
      } catch (const Error& error) {
        fail("messages[{}].tool_calls[{}].function.arguments must hold a JSON object: {}", i,
             index - 1, error.what());
      }
    };
    messages[i].set("tool_calls", change_each(messages[i]["tool_calls"], adapt));
  }
}

}  // namespace

void adapt_shapes(Conversation& conversation, const RenderFunction& render) {
  Probe probe(render, conversation.variables);
  adapt_content(conversation.messages, probe);
  adapt_reasoning(conversation.messages, probe);
  adapt_arguments(conversation.messages, probe);
}

}  // namespace tensai
