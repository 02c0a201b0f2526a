#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "host/generate/generate.hpp"
#include "host/generate/prompter.hpp"

namespace tensai {

struct ChatOptions {
  std::string system;         // empty: no system message
  std::optional<bool> think;  // nothing: as the template chooses
};

// Asks for the reply to `text`, after some earlier messages.
ChatRequest make_request(const ChatOptions& options, std::span<const ChatMessage> earlier,
                         std::string_view text);

// A chat in one sequence. Each turn renders all of it again, and computes only what is new.
class Dialogue {
 public:
  // Tries the template, and then reads the weights. Model and prompter must outlive it.
  Dialogue(OpenedModel& model, Prompter& prompter, ChatOptions chat, const ReplyOptions& reply);

  // Drops the oldest turns, with a notice, if the context is nearly full. A turn that fails, or is
  // stopped before its answer starts, leaves the dialogue as it was.
  Generated say(std::string_view text, const Listener& listener);

 private:
  Prompt prompt_for(std::string_view text, size_t dropped_turns);
  size_t turns_to_drop(std::string_view text, size_t prompt_tokens);

  OpenedModel& model_;
  Prompter& prompter_;
  ChatOptions chat_;
  ReplyOptions reply_;
  std::vector<ChatMessage> messages_;  // two a turn
  Sequence sequence_;
};

}  // namespace tensai
