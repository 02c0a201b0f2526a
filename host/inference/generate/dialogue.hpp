#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "host/inference/generate/generate.hpp"
#include "host/inference/generate/prompter.hpp"

namespace tensai {

struct ChatOptions {
  std::string system;         // empty: no system message
  std::optional<bool> think;  // nothing: as the template chooses
};

// Asks for the reply to one message of the user, whose pictures come before its text.
ChatRequest make_request(const ChatOptions& options, std::string_view text,
                         std::span<const PictureFile> pictures = {});

// A tool that a dialogue runs for the model.
struct LocalTool {
  ChatTool declaration;
  // From the JSON of the arguments to the result. The message of an Error is the result too.
  std::function<std::string(std::string_view)> run;
};

struct DialogueTurn {
  ReplyText text;                 // of the last round, without its calls
  std::vector<Generated> rounds;  // all but the last one called tools
  bool is_kept = false;           // in the dialogue
};

// A message of the user, and all that answers it.
using ChatTurn = std::vector<ChatMessage>;

// The messages of a whole chat, from the system's on.
std::vector<ChatMessage> all_messages(const ChatOptions& options, std::span<const ChatTurn> turns);

// One user's chat. Each round renders all of it again, and computes only what is new.
class Dialogue {
 public:
  // Tries the template, and then reads the weights. Model and prompter must outlive it.
  Dialogue(OpenedModel& model, Prompter& prompter, ChatOptions chat, ReplyOptions reply,
           std::vector<LocalTool> tools = {});

  // Drops the oldest turns, with a notice, if the context is nearly full. A turn that fails, or is
  // stopped before its answer starts, leaves the dialogue as it was. The listener hears no calls.
  DialogueTurn say(std::string_view text, const Listener& listener,
                   std::span<const PictureFile> pictures = {});

  // Replaces the reply of the last turn, which there must be, on the same terms.
  DialogueTurn answer_again(const Listener& listener, const SamplingOptions& sampling);

  // With those that were dropped, which the model no longer sees.
  const std::vector<ChatTurn>& turns() const { return turns_; }
  // Fails, and changes nothing, if the template or the model cannot take them.
  void restart(ChatOptions chat, std::vector<ChatTurn> turns);
  // For the replies from now on.
  void set_options(ChatOptions chat, ReplyOptions reply);

 private:
  using Messages = std::vector<ChatMessage>;

  DialogueTurn answer(ChatMessage asked, const Listener& listener);
  ContinuousBatch start_if_usable();
  Prompt prompt_for(const Messages& turn, size_t dropped_turns);
  ChatRequest request_for(const Messages& messages) const;
  size_t preamble_of(const Prompt& prompt);
  size_t turns_to_drop(const Messages& turn, size_t prompt_tokens);
  // Adds to `dropped_turns` if that many leave too little room.
  Prompt fitting_prompt(const Messages& turn, size_t& dropped_turns);
  Generated reply_to(const Prompt& prompt, const Listener& listener, ChatMessage& message);
  Messages results_of(std::span<const ChatCall> calls, const Listener& listener) const;
  std::string result_of(const ChatCall& call) const;

  OpenedModel& model_;
  Prompter& prompter_;
  ChatOptions chat_;
  ReplyOptions reply_;
  std::vector<LocalTool> tools_;
  std::vector<ChatTurn> turns_;
  size_t dropped_turns_ = 0;
  ContinuousBatch batch_;
};

}  // namespace tensai
