#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "host/core/support/marked_text.hpp"

namespace tensai {

struct ChatCall {
  std::string id;
  std::string name;
  std::string arguments;  // as the model wrote them
};

// Writes calls as the model does.
using SpellCalls = std::function<MarkedText(std::span<const ChatCall>)>;

struct PictureFile {
  std::string origin;  // names it in errors
  std::shared_ptr<const std::string> bytes;
};

struct ChatPicture {
  size_t offset;  // in its message's content
  PictureFile file;
};

struct ChatMessage {
  std::string role;  // system, developer, user, assistant or tool
  std::string content;
  std::string reasoning;
  std::vector<ChatCall> calls;
  std::string call_id;                // that a tool's message answers
  std::vector<ChatPicture> pictures;  // in order
};

struct ChatTool {
  std::string name;
  std::string description;
  std::string parameters;  // a JSON Schema; empty for none
};

struct ChatExtras {
  std::vector<ChatTool> tools;
  std::string reasoning_effort;  // empty: as the template chooses
  bool asks_for_reply = true;    // or else the text ends with the last message
};

// Arguments that are no JSON object stand under this key in one, so that a dialogue can go on after
// a broken call.
inline constexpr std::string_view kInvalidArguments = "INVALID_JSON";

struct Conversation;

// What a chat template is asked to render. Immutable, and cheap to copy. One thread renders it at a
// time.
class ChatRequest {
 public:
  // Reads an OpenAI chat-completions body: messages, tools, chat_template_kwargs,
  // add_generation_prompt (true if absent) and reasoning_effort. Other keys are ignored.
  // Throws an Error that names the field at fault. Each of `pictures` has a part of the type
  // "image", in the same order.
  static ChatRequest parse(std::string_view json_body, std::vector<PictureFile> pictures = {});

  // A dialogue that asks for the assistant's next turn. Without `enable_thinking` the template
  // chooses.
  explicit ChatRequest(const std::vector<ChatMessage>& messages,
                       std::optional<bool> enable_thinking = std::nullopt,
                       const ChatExtras& extras = {});

  explicit ChatRequest(Conversation conversation);

  const Conversation& conversation() const { return *conversation_; }

 private:
  std::shared_ptr<const Conversation> conversation_;
};

}  // namespace tensai
