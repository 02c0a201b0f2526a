#include "host/text/chat/conversation.hpp"

#include <algorithm>

#include "host/text/chat/chat_request.hpp"
#include "host/text/jinja/json_reader.hpp"
#include "host/text/jinja/strings.hpp"
#include "tensai/error.hpp"

namespace tensai {

using jinja::Dict;
using jinja::Source;
using jinja::Text;
using jinja::Value;

std::string_view role_of(const Message& message) { return message["role"].text().view(); }

void set_role(Message& message, std::string_view role) {
  constexpr std::array<std::string_view, 8> kKnownRoles{
      "system", "developer", "user", "assistant", "tool", "function", "ipython", "observation"};
  const bool known = std::ranges::contains(kKnownRoles, role);
  message.set("role", Text(role, known ? Source::kTemplate : Source::kRequest));
}

bool is_instruction(const Message& message) {
  return role_of(message) == "system" || role_of(message) == "developer";
}

bool is_given(const Value& value) { return !value.is_undefined() && !value.is_none(); }

std::string picture_label(size_t index) { return text("[picture ", index + 1, " goes here]"); }

bool is_image_part(const Value& part) { return part.dict()["type"].text().view() == "image"; }

Text content_as_text(const Message& message) {
  const Value& content = message["content"];
  if (!is_given(content)) return {};
  if (!content.is_list()) return content.text();
  std::vector<Value> texts;
  for (const Value& part : content.list().items()) {
    if (!is_image_part(part)) texts.push_back(part.dict()["text"]);
  }
  return jinja::join(texts, Text("\n", Source::kRequest));
}

Dict with(Dict dict, std::string_view key, Value value) {
  dict.set(key, std::move(value));
  return dict;
}

Dict without(const Dict& dict, std::string_view key) {
  Dict rest;
  for (const Dict::Entry& entry : dict) {
    if (entry.key.text().view() != key) rest.set(entry.key, entry.value);
  }
  return rest;
}

const Dict& function_of(const Dict& tool_or_call) {
  const Value& function = tool_or_call["function"];
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): either way it is part of the argument
  return function.is_dict() ? function.dict() : tool_or_call;
}

Dict with_function(const Dict& tool_or_call, Dict function) {
  if (!tool_or_call["function"].is_dict()) return function;
  return with(tool_or_call, "function", std::move(function));
}

Dict parse_arguments(std::string_view json) {
  try {
    // Clients send an empty string for a call without arguments.
    return json.empty() ? Dict() : jinja::read_json(json, Source::kRequest).dict();
  } catch (const Error&) {
    return with({}, kInvalidArguments, Text(json, Source::kRequest));
  }
}

}  // namespace tensai
