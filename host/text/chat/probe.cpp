#include "host/text/chat/probe.hpp"

#include <algorithm>

#include "host/text/chat/repairs.hpp"
#include "host/text/jinja/json_reader.hpp"

namespace tensai {
namespace {

using jinja::Dict;
using jinja::Text;
using jinja::Value;

// Whatever a probe looks for is spelled "probed_...", which no template prints by itself.
constexpr std::string_view kArguments = R"({"probed_key": "probed_value"})";
constexpr std::string_view kTools = R"([{"type": "function", "function": {
    "name": "look", "description": "Looks.", "parameters": {"type": "object", "required": ["at"],
    "properties": {"at": {"type": "string", "description": "Where."}}}}}])";
constexpr std::string_view kParts =
    R"([{"type": "text", "text": "probed_first"}, {"type": "text", "text": "probed_second"}])";

Value json(std::string_view source) { return jinja::read_json(source, jinja::Source::kRequest); }

Message said_by(std::string_view role) {
  return with(with({}, "role", Text(role)), "content", Text("Hello."));
}

// Some templates insist on an id of nine characters.
Message call_with(Value arguments) {
  const Dict function = with(with({}, "name", Text("look")), "arguments", std::move(arguments));
  const Value call =
      with(json(R"({"id": "call00001", "type": "function"})").dict(), "function", function);
  return with(with(said_by("assistant"), "content", Text()), "tool_calls", std::vector{call});
}

Message result() {
  return with(with(said_by("tool"), "tool_call_id", Text("call00001")), "name", Text("look"));
}

}  // namespace

Turn turn_of(const Message& message) {
  const std::string_view role = role_of(message);
  if (role == "system") return Turn::kSystem;
  if (role == "developer") return Turn::kDeveloper;
  if (role == "assistant") return message["tool_calls"].truthy() ? Turn::kCall : Turn::kAnswer;
  return role == "tool" ? Turn::kResult : Turn::kUser;
}

Probe::Probe(const RenderFunction& render, const Dict& variables)
    : render_(render), variables_(variables) {}

bool Probe::accepts_variables() const { return !prompt_for({said_by("user")}).empty(); }

bool Probe::shows_calls(size_t count) {
  Message message = sample(Turn::kCall);
  std::vector<Value> calls(count, message["tool_calls"].list().items()[0]);
  const Dict last = calls.back().dict();
  calls.back() = with_function(last, with(function_of(last), "name", Text("probed_name")));
  message.set("tool_calls", std::move(calls));
  return prompt_around(message).contains("probed_name") ||
         prompt_for({said_by("user"), message}, false).contains("probed_name");
}

ArgumentsForm Probe::arguments_form() {
  if (arguments_form_) return *arguments_form_;
  const std::string from_string = prompt_around(call_with(Text(kArguments)));
  const std::string from_mapping = prompt_around(call_with(json(kArguments)));
  arguments_form_ = ArgumentsForm::kEither;
  if (from_string != from_mapping) {
    if (from_mapping.contains("probed_value") && !from_mapping.contains("{'probed_key'")) {
      arguments_form_ = ArgumentsForm::kMapping;
    } else if (from_string.contains("probed_value")) {
      arguments_form_ = ArgumentsForm::kString;
    }
  }
  return *arguments_form_;
}

bool Probe::shows_content(Turn turn) {
  return prompt_around(with(sample(turn), "content", Text("probed_text"))).contains("probed_text");
}

bool Probe::shows_text_parts(Turn turn) {
  const std::string prompt = prompt_around(with(sample(turn), "content", json(kParts)));
  const bool dumps_the_list =
      prompt.contains("'text'") || prompt.contains(R"("text": "probed_first")");
  return prompt.contains("probed_first") && prompt.contains("probed_second") && !dumps_the_list;
}

bool Probe::shows_answer_with_empty_calls() {
  const Message answer = with(sample(Turn::kAnswer), "content", Text("probed_text"));
  return prompt_around(with(answer, "tool_calls", std::vector<Value>())).contains("probed_text");
}

bool Probe::prints_null_content(Turn turn) {
  const std::string from_null = prompt_around(with(sample(turn), "content", nullptr));
  return from_null.contains("None") &&
         from_null == prompt_around(with(sample(turn), "content", Text("None")));
}

bool Probe::shows_reasoning(std::string_view field) {
  // Most templates keep reasoning only within the last turn.
  const Text reasoning("probed_reasoning");
  const Message answer = with(sample(Turn::kAnswer), field, reasoning);
  return prompt_around(with(sample(Turn::kCall), field, reasoning)).contains(reasoning.view()) ||
         prompt_for({said_by("user"), answer}, false).contains(reasoning.view());
}

bool Probe::drops_opening(std::span<const Message> instructions) {
  std::vector<std::string_view> roles(std::min<size_t>(instructions.size(), 3));
  std::ranges::transform(instructions.first(roles.size()), roles.begin(), role_of);
  return std::ranges::count(places_of(std::move(roles)), std::string::npos) != 0;
}

bool Probe::drops_or_moves_late(const Message& instruction) {
  const std::vector<size_t> places = places_of({"user", "assistant", role_of(instruction)});
  return !places.empty() && (places[2] == std::string::npos || places[2] < places[1]);
}

std::vector<size_t> Probe::places_of(std::vector<std::string_view> roles) const {
  roles.emplace_back("user");
  const auto words = [](size_t index) { return "probed_" + std::to_string(index); };
  std::vector<Message> messages(roles.size());
  for (size_t i = 0; i < roles.size(); ++i) {
    messages[i] = with(said_by(roles[i]), "content", Text(words(i)));
  }
  const std::string prompt = prompt_for(std::move(messages));
  std::vector<size_t> places(roles.size());
  for (size_t i = 0; i < roles.size(); ++i) places[i] = prompt.find(words(i));
  if (places.back() == std::string::npos) return {};
  return places;
}

Message Probe::sample(Turn turn) {
  if (turn == Turn::kResult) return result();
  if (turn == Turn::kCall) {
    const bool as_string = arguments_form() == ArgumentsForm::kString;
    return call_with(as_string ? Text(kArguments) : json(kArguments));
  }
  constexpr std::array kRoles{"system", "developer", "user", "assistant"};
  return said_by(kRoles.at(static_cast<size_t>(turn)));
}

std::string Probe::prompt_around(const Message& message) {
  const Message user = said_by("user");
  switch (turn_of(message)) {
    case Turn::kUser:
      return prompt_for({message});
    case Turn::kAnswer:
      return prompt_for({user, message, user});
    case Turn::kCall:
      return prompt_for({user, message, result()});
    case Turn::kResult:
      return prompt_for({user, sample(Turn::kCall), message});
    default:
      return prompt_for({message, user});
  }
}

std::string Probe::prompt_for(std::vector<Message> messages, bool add_generation_prompt) const {
  Conversation dialogue{
      .messages = std::move(messages),
      .tools = json(kTools),
      .variables = with(variables_, "add_generation_prompt", add_generation_prompt)};
  if (Attempt first = attempt(render_, dialogue); first.prompt)
    return std::move(first.prompt->text);
  fill_reasoning(dialogue);
  return attempt(render_, dialogue).prompt.value_or(MarkedText{}).text;
}

}  // namespace tensai
