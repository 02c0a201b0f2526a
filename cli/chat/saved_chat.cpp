#include "cli/chat/saved_chat.hpp"

#include "cli/json.hpp"
#include "host/core/support/fail.hpp"
#include "host/server/protocols/base64.hpp"
#include "host/server/protocols/content_parts.hpp"
#include "host/server/protocols/picture_parts.hpp"
#include "host/text/jinja/json_reader.hpp"

namespace tensai::cli {
namespace {

using namespace std::string_literals;

constexpr std::string_view kChatFormat = "tensai-chat";
constexpr int kChatVersion = 1;

std::string data_url(const std::string& bytes) {
  const char* type = bytes.starts_with("\x89PNG") ? "png"
                     : bytes.starts_with("RIFF")  ? "webp"
                                                  : "jpeg";
  return fmt::format("data:image/{};base64,{}", type, to_base64(std::as_bytes(std::span(bytes))));
}

Json write_content(const ChatMessage& message) {
  if (message.pictures.empty()) return message.content;
  std::vector<Json> parts;
  size_t written = 0;
  const auto write_up_to = [&](size_t end) {
    const std::string text = message.content.substr(written, end - written);
    if (!text.empty()) parts.push_back(Json::object({{"type", "text"s}, {"text", text}}));
    written = end;
  };
  for (const auto& [offset, file] : message.pictures) {
    write_up_to(offset);
    const Json url = Json::object({{"url", data_url(*file.bytes)}});
    parts.push_back(Json::object({{"type", "image_url"s}, {"image_url", url}}));
  }
  write_up_to(message.content.size());
  return parts;
}

Json write_message(const ChatMessage& message) {
  Json::Fields fields{{"role", message.role}, {"content", write_content(message)}};
  if (!message.reasoning.empty()) fields.emplace_back("reasoning_content", message.reasoning);
  std::vector<Json> calls;
  for (const auto& [id, name, arguments] : message.calls) {
    const Json function = Json::object({{"name", name}, {"arguments", arguments}});
    calls.push_back(Json::object({{"id", id}, {"type", "function"s}, {"function", function}}));
  }
  if (!calls.empty()) fields.emplace_back("tool_calls", calls);
  if (!message.call_id.empty()) fields.emplace_back("tool_call_id", message.call_id);
  return Json::object(fields);
}

Content read_content(const Field& content, const std::string& origin) {
  if (!content.value().is_list()) return {content.text()};
  Content all;
  for (const Field& part : content.items(SIZE_MAX)) {
    if (!is_picture_part(part)) {
      all.append({part["text"].text()}, "\n");
      continue;
    }
    if (!holds_picture(part)) part.reject("the picture itself, as a data URL");
    PictureFile file = picture_in(part);
    file.origin = origin + ": " + file.origin;
    all.append({"", {{0, std::move(file)}}}, "");
  }
  return all;
}

ChatMessage read_message(const Field& field, const std::string& origin) {
  ChatMessage message{.role = field["role"].text(),
                      .reasoning = field["reasoning_content"].text_or(""),
                      .call_id = field["tool_call_id"].text_or("")};
  for (const Field& call : field["tool_calls"].items(SIZE_MAX)) {
    const Field function = call["function"];
    message.calls.push_back(
        {call["id"].text(), function["name"].text(), function["arguments"].text()});
  }
  if (field["content"] || message.calls.empty()) {
    Content content = read_content(field["content"], origin);
    message.content = std::move(content.text);
    message.pictures = std::move(content.pictures);
  }
  return message;
}

SavedChat read_chat(const Field& root, const std::string& origin) {
  const Field format = root["format"];
  SavedChat chat{.model = root["model"].text_or(""),
                 .is_foreign = !format.value().is_text() || format.text() != kChatFormat};
  if (!chat.is_foreign) {
    if (const int64_t version = root["version"].integer(1, INT32_MAX); version > kChatVersion) {
      fail("its format has version {}, and this tensai-host reads only {}", version, kChatVersion);
    }
    if (root["think"]) chat.options.think = root["think"].flag();
  }
  if (!root["messages"]) root["messages"].reject("a list");
  for (const Field& field : root["messages"].items(SIZE_MAX)) {
    ChatMessage message = read_message(field, origin);
    const std::string& role = message.role;
    if (role == "user") chat.turns.emplace_back();
    if (chat.turns.empty()) {
      if (role != "system" && role != "developer") field["role"].reject("system or user");
      if (!message.pictures.empty()) field["content"].reject("only text");
      chat.options.system += (chat.options.system.empty() ? "" : "\n\n") + message.content;
    } else {
      if (role != "user" && role != "assistant" && role != "tool")
        field["role"].reject("user, assistant or tool");
      chat.turns.back().push_back(std::move(message));
    }
  }
  return chat;
}

// Field's own refusal would speak of a request.
Field parse_object(std::string_view json) {
  try {
    return Field::parse(json);
  } catch (const Error&) {
    jinja::read_json(json, jinja::Source::kRequest);
    fail("expected a JSON object with messages");
  }
}

}  // namespace

std::string write_saved_chat(const SavedChat& chat) {
  std::string json =
      fmt::format("{{\n  \"format\": \"{}\",\n  \"version\": {},\n  \"model\": {},\n", kChatFormat,
                  kChatVersion, Json(chat.model).text());
  if (chat.options.think) json += fmt::format("  \"think\": {},\n", *chat.options.think);
  json += R"(  "messages": [)";
  for (const ChatMessage& message : all_messages(chat.options, chat.turns)) {
    json += json.ends_with('[') ? "\n    " : ",\n    ";
    json += write_message(message).text();
  }
  return json + "\n  ]\n}\n";
}

SavedChat read_saved_chat(std::string_view json, const std::string& origin) {
  try {
    return read_chat(parse_object(json), origin);
  } catch (const Error& error) {
    fail("cannot load {}: {}", origin, error.what());
  }
}

}  // namespace tensai::cli
