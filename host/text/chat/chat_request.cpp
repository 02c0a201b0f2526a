#include "host/text/chat/chat_request.hpp"

#include "host/core/support/fail.hpp"
#include "host/text/chat/conversation.hpp"
#include "host/text/jinja/json_reader.hpp"

namespace tensai {
namespace {

using jinja::Dict;
using jinja::Source;
using jinja::Text;
using jinja::Value;

void require(bool holds, std::string_view field, std::string_view expected, const Value& found) {
  if (holds) return;
  const std::string actual = found.is_undefined() ? "nothing"
                             : found.is_none()    ? "null"
                                                  : found.describe();
  fail("{}: expected {}, found {}", field, expected, actual);
}

// Checks that `list` holds only objects, and shows each to `visit` with the name of its field.
template <class Visit>
void for_each_object(const Value& list, std::string_view field, Visit visit) {
  require(list.is_list(), field, "a list", list);
  size_t index = 0;
  for (const Value& item : list.list().items()) {
    const std::string item_field = fmt::format("{}[{}]", field, index++);
    require(item.is_dict(), item_field, "an object", item);
    visit(item.dict(), item_field);
  }
}

void check_part(const Dict& part, const std::string& field, bool has_pictures) {
  const Value& type = part["type"];
  require(type.is_text(), field + ".type", "a string", type);
  if (has_pictures && type.text().view() == "image") return;
  if (type.text().view() != "text") {
    fail("{}.type: only 'text' parts are supported, found '{}'", field, type.text().view());
  }
  require(part["text"].is_text(), field + ".text", "a string", part["text"]);
}

void check_tool_call(const Dict& call, const std::string& field) {
  const Value& name = function_of(call)["name"];
  require(name.is_text(), field + ".function.name", "a string", name);
  const Value& arguments = function_of(call)["arguments"];
  require(!is_given(arguments) || arguments.is_text() || arguments.is_dict(),
          field + ".function.arguments", "a string or an object", arguments);
}

Message read_message(Message message, const std::string& field, bool has_pictures) {
  require(message["role"].is_text(), field + ".role", "a string", message["role"]);
  set_role(message, role_of(message));
  const Value& content = message["content"];
  if (content.is_list()) {
    for_each_object(content, field + ".content", [&](const Dict& part, const std::string& name) {
      check_part(part, name, has_pictures);
    });
  } else {
    const bool is_tool_data = content.is_dict() && role_of(message) == "tool";
    require(!is_given(content) || content.is_text() || is_tool_data, field + ".content",
            "a string, a list of text parts or null", content);
  }
  if (is_given(message["tool_calls"])) {
    for_each_object(message["tool_calls"], field + ".tool_calls", check_tool_call);
  }
  return message;
}

Dict read_variables(const Dict& body) {
  Dict variables;
  if (const Value& prompt = body["add_generation_prompt"]; is_given(prompt)) {
    require(prompt.is_bool(), "add_generation_prompt", "true or false", prompt);
    variables.set("add_generation_prompt", prompt);
  }
  if (const Value& effort = body["reasoning_effort"]; is_given(effort)) {
    require(effort.is_text(), "reasoning_effort", "a string", effort);
    // OpenAI's way to turn thinking off, which templates do not know.
    if (effort.text().view() == "none") {
      variables.set("enable_thinking", false);
    } else {
      variables.set("reasoning_effort", effort);
    }
  }
  const Value& extras = body["chat_template_kwargs"];
  if (!is_given(extras)) return variables;
  require(extras.is_dict(), "chat_template_kwargs", "an object", extras);
  for (const auto& [key, value] : extras.dict()) {
    const std::string_view name = key.text().view();
    if (name == "messages" || name == "tools") {
      fail("chat_template_kwargs.{0}: give {0} at the top level of the request instead", name);
    }
    variables.set(key, value);
  }
  return variables;
}

Value read_body(std::string_view json_body) {
  try {
    return jinja::read_json(json_body, Source::kRequest);
  } catch (const Error& error) {
    fail("request body: {}", error.what());
  }
}

Text given(std::string_view text) { return Text(text, Source::kRequest); }

Dict as_function(Dict details) {
  return with(with({}, "type", given("function")), "function", std::move(details));
}

Dict part_of_type(std::string_view type) { return with({}, "type", given(type)); }

Value content_of(const ChatMessage& source) {
  if (source.pictures.empty()) return given(source.content);
  std::vector<Value> parts;
  size_t taken = 0;
  const auto take_text = [&](size_t end) {
    if (end == taken) return;
    const Text text = given(std::string_view(source.content).substr(taken, end - taken));
    parts.emplace_back(with(part_of_type("text"), "text", text));
    taken = end;
  };
  for (const ChatPicture& picture : source.pictures) {
    take_text(picture.offset);
    parts.emplace_back(part_of_type("image"));
  }
  take_text(source.content.size());
  return parts;
}

void label_pictures(std::vector<Message>& messages) {
  size_t count = 0;
  for (Message& message : messages) {
    if (!message["content"].is_list()) continue;
    const jinja::Items& items = message["content"].list().items();
    std::vector<Value> parts;
    for (auto part = items.begin(); part != items.end(); ++part) {
      parts.push_back(*part);
      if (!is_image_part(*part)) continue;
      Text label(picture_label(count++));
      if (part + 1 != items.end() && !is_image_part(part[1]))
        label += (++part)->dict()["text"].text();
      parts.emplace_back(with(part_of_type("text"), "text", label));
    }
    message.set("content", std::move(parts));
  }
}

Message message_of(const ChatMessage& source) {
  Message message;
  set_role(message, source.role);
  message.set("content", content_of(source));
  if (!source.reasoning.empty()) message.set("reasoning_content", given(source.reasoning));
  if (!source.call_id.empty()) message.set("tool_call_id", given(source.call_id));
  std::vector<Value> calls;
  for (const ChatCall& call : source.calls) {
    const Dict function =
        with(with({}, "name", given(call.name)), "arguments", parse_arguments(call.arguments));
    calls.emplace_back(with(as_function(function), "id", given(call.id)));
  }
  if (!calls.empty()) message.set("tool_calls", std::move(calls));
  return message;
}

Dict tool_of(const ChatTool& tool) {
  Dict function = with(with({}, "name", given(tool.name)), "description", given(tool.description));
  if (!tool.parameters.empty()) {
    function.set("parameters", jinja::read_json(tool.parameters, Source::kRequest));
  }
  return as_function(std::move(function));
}

Conversation conversation_of(const std::vector<ChatMessage>& messages,
                             std::optional<bool> enable_thinking, const ChatExtras& extras) {
  Conversation conversation;
  for (const ChatMessage& message : messages) {
    conversation.messages.push_back(message_of(message));
    for (const ChatPicture& picture : message.pictures)
      conversation.pictures.push_back(picture.file);
  }
  std::vector<Value> tools;
  tools.reserve(extras.tools.size());
  for (const ChatTool& tool : extras.tools) tools.emplace_back(tool_of(tool));
  if (!tools.empty()) conversation.tools = std::move(tools);
  if (enable_thinking) conversation.variables.set("enable_thinking", *enable_thinking);
  conversation.variables.set("add_generation_prompt", extras.asks_for_reply);
  if (!extras.reasoning_effort.empty()) {
    conversation.variables.set("reasoning_effort", given(extras.reasoning_effort));
  }
  return conversation;
}

}  // namespace

ChatRequest ChatRequest::parse(std::string_view json_body, std::vector<PictureFile> pictures) {
  const Value parsed = read_body(json_body);
  require(parsed.is_dict(), "request body", "an object", parsed);
  const Dict& body = parsed.dict();
  Conversation conversation{.variables = read_variables(body)};
  for_each_object(body["messages"], "messages", [&](const Dict& message, const std::string& field) {
    conversation.messages.push_back(read_message(message, field, !pictures.empty()));
  });
  conversation.pictures = std::move(pictures);
  if (is_given(body["tools"])) {
    for_each_object(body["tools"], "tools", [](const Dict&, const std::string&) {});
    conversation.tools = body["tools"];
  }
  return ChatRequest(std::move(conversation));
}

ChatRequest::ChatRequest(const std::vector<ChatMessage>& messages,
                         std::optional<bool> enable_thinking, const ChatExtras& extras)
    : ChatRequest(conversation_of(messages, enable_thinking, extras)) {}

ChatRequest::ChatRequest(Conversation conversation) {
  constexpr size_t kMostPictures = 256;
  if (conversation.messages.empty()) fail("messages: expected at least one message, found none");
  if (const size_t count = conversation.pictures.size(); count > kMostPictures)
    fail("messages: expected at most {} pictures, found {}", kMostPictures, count);
  if (!conversation.pictures.empty()) label_pictures(conversation.messages);
  conversation_ = std::make_shared<const Conversation>(std::move(conversation));
}

}  // namespace tensai
