#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tensai {

struct ChatMessage {
  std::string role;  // system, developer, user, assistant or tool
  std::string content;
};

struct Conversation;

// What a chat template is asked to render. Immutable, and cheap to copy.
class ChatRequest {
 public:
  // Reads an OpenAI chat-completions body: messages, tools, chat_template_kwargs,
  // add_generation_prompt (true if absent) and reasoning_effort. Other keys are ignored.
  // Throws an Error that names the field at fault.
  static ChatRequest parse(std::string_view json_body);

  // A dialogue that asks for the assistant's next turn. Without `enable_thinking` the template
  // chooses.
  explicit ChatRequest(const std::vector<ChatMessage>& messages,
                       std::optional<bool> enable_thinking = std::nullopt);

  const Conversation& conversation() const { return *conversation_; }

 private:
  explicit ChatRequest(Conversation conversation);

  std::shared_ptr<const Conversation> conversation_;
};

}  // namespace tensai
