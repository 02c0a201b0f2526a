#include "host/server/protocols/transcript.hpp"

#include <algorithm>

#include "host/server/http/api_error.hpp"

namespace tensai {
namespace {

// A namespace lends its name and description to each of its tools, so the body's size is no bound.
constexpr size_t kMostToolBytes = 16 << 20;

void append(ChatMessage& message, std::string_view separator, Content more) {
  Content all{std::move(message.content), std::move(message.pictures)};
  all.append(std::move(more), separator);
  message.content = std::move(all.text);
  message.pictures = std::move(all.pictures);
}

}  // namespace

void Transcript::add_content(const Field& role, Content content) {
  const std::string name = role.text();
  if (name == "assistant") {
    append(assistant(), "\n", std::move(content));
  } else if (name == "system" || name == "developer") {
    add_instructions(std::move(content));
  } else if (name == "user") {
    add_question(std::move(content));
  } else {
    role.reject("user, assistant, system or developer");
  }
}

void Transcript::add_question(Content content) {
  append(messages_.emplace_back(ChatMessage{"user"}), "", std::move(content));
}

void Transcript::add_instructions(Content content) {
  if (content.empty()) return;
  if (messages_.empty()) messages_.push_back({"system"});
  if (const std::string& role = messages_.back().role; role != "system" && role != "user") {
    messages_.push_back({"user"});
  }
  append(messages_.back(), "\n\n", std::move(content));
}

void Transcript::add_reasoning(std::string_view text) {
  std::string& reasoning = assistant().reasoning;
  if (!reasoning.empty() && !text.empty()) reasoning += '\n';
  reasoning += text;
}

void Transcript::add_result(std::string call_id, Content content) {
  messages_.push_back({.role = "tool", .call_id = std::move(call_id)});
  append(messages_.back(), "", std::move(content));
}

std::string Transcript::take_answer_start() {
  if (!ends_with_assistant() || messages_.size() == 1) return "";
  ChatMessage& last = messages_.back();
  if (!last.reasoning.empty() || !last.calls.empty() || !last.pictures.empty()) return "";
  std::string start = std::move(last.content);
  messages_.pop_back();
  return start;
}

void Transcript::add_tool(const Field& definition, ChatTool tool) {
  if (std::ranges::count(tools_, tool.name, &Tool::name) != 0) {
    definition["name"].reject("a name that no other tool has");
  }
  tool_bytes_ += tool.name.size() + tool.description.size() + tool.parameters.size();
  if (tools_.size() == kMostTools || tool_bytes_ > kMostToolBytes) {
    refuse({.param = "tools"}, "tools: expected at most {}, of {} MiB in all", kMostTools,
           kMostToolBytes >> 20);
  }
  tools_.push_back(
      {tool.name, tool.parameters.empty() ? "{}" : tool.parameters, definition["strict"].flag()});
  shown_.push_back(std::move(tool));
}

void Transcript::keep_tools(const std::function<bool(const std::string&)>& wanted) {
  const auto unwanted = [&](const auto& tool) { return !wanted(tool.name); };
  std::erase_if(tools_, unwanted);
  std::erase_if(shown_, unwanted);
}

void Transcript::finish(Completion& completion, const Field& origin, const ChatOptions& options,
                        std::string effort) {
  if (messages_.empty()) origin.reject("at least one message");
  if (completion.must_call && tools_.empty()) {
    refuse({.param = "tools"},
           "tools: expected at least one that a client runs, for this tool_choice");
  }
  if (!options.system.empty() && messages_.front().role != "system") {
    messages_.insert(messages_.begin(), {"system", options.system});
  }
  completion.chat.emplace(messages_, options.think,
                          ChatExtras{std::move(shown_), std::move(effort)});
  completion.tools = std::move(tools_);
}

ChatMessage& Transcript::assistant() {
  if (!ends_with_assistant()) messages_.push_back({"assistant"});
  return messages_.back();
}

}  // namespace tensai
