#pragma once

#include "host/server/protocols/content_parts.hpp"
#include "host/server/protocols/openai_requests.hpp"

namespace tensai {

// Gathers a chat from the protocols that give it in pieces. The assistant's pieces in a row make
// one message.
class Transcript {
 public:
  // `role` is user, assistant, system or developer. Templates tend to show only one system message,
  // so those at the start are joined, and later ones become the user's.
  void add_content(const Field& role, Content content);
  void add_question(Content content);
  void add_instructions(Content content);
  void add_reasoning(std::string_view text);
  void add_call(ChatCall call) { assistant().calls.push_back(std::move(call)); }
  void add_result(std::string call_id, Content content);
  // Takes out the last message, if it is the assistant's and only text. Else the result is empty.
  std::string take_answer_start();

  // `definition` is where it stands in the request, with its `strict`.
  void add_tool(const Field& definition, ChatTool tool);
  void keep_tools(const std::function<bool(const std::string& name)>& wanted);

  bool ends_with_assistant() const {
    return !messages_.empty() && messages_.back().role == "assistant";
  }

  // Sets its chat and tools. `origin` is the field that has the messages.
  void finish(Completion& completion, const Field& origin, const ChatOptions& options,
              std::string effort);

 private:
  ChatMessage& assistant();

  std::vector<ChatMessage> messages_;
  std::vector<ChatTool> shown_;
  std::vector<Tool> tools_;
  size_t tool_bytes_ = 0;
};

}  // namespace tensai
