// The one request and the one stream of events that every protocol's replies are made from.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "host/inference/generate/reply.hpp"
#include "host/text/chat/chat_request.hpp"
#include "host/text/tool_calls/tool_calls.hpp"

namespace tensai {

using TextOrTokens = std::variant<std::string, std::vector<Token>>;

struct Completion {
  std::optional<ChatRequest> chat;
  std::vector<Token> earlier_tokens;       // that come before the chat's prompt
  bool returns_tokens = false;             // in its usage
  std::string answer_start;                // of the chat's reply, which goes on from there
  std::optional<size_t> reasoning_budget;  // in tokens
  std::vector<TextOrTokens> prompts;       // to continue, if there is no chat
  std::optional<std::string> suffix;       // that follows each of those, and the reply
  bool echo = false;                       // whether each reply starts with its prompt
  size_t choices = 1;                      // for each prompt
  ReplyOptions reply;

  std::vector<Tool> tools;             // those that the chat shows
  std::set<std::string> custom_tools;  // the names of those among them that take free text
  bool must_call = false;
  CallOptions calls;
  std::optional<Grammar> format;  // of the answer
};

enum class StopReason { end, stop_string, length, full_context, tool_calls };

inline bool is_cut_short(StopReason reason) {
  return reason == StopReason::length || reason == StopReason::full_context;
}

// What one choice has added.
struct Delta {
  size_t choice = 0;
  std::vector<ReplyEvent> events;
  std::vector<Logprobs> logprobs;  // a prompt's first token has NaN
  std::optional<StopReason> stop;  // on its last
  std::string stop_string;
  std::string schema_miss;  // of a finished answer: see Grammar::find_miss
};

struct Usage {
  size_t prompt_tokens = 0;
  size_t cached_tokens = 0;
  size_t completion_tokens = 0;
  size_t reasoning_tokens = 0;  // among those
  // Of the last choice.
  double prefill_seconds = 0;
  double decode_seconds = 0;
  std::vector<Token> tokens;  // the whole exchange, for a later `earlier_tokens`
};

// Hears `on_accept`, deltas, and `on_done`, one call at a time. `on_error` may end it sooner.
class CompletionListener {
 public:
  virtual ~CompletionListener() = default;

  // From here on the request is not refused.
  virtual void on_accept(size_t choices, size_t prompt_tokens) = 0;
  virtual void on_delta(Delta delta) = 0;
  virtual void on_done(const Usage& usage) = 0;
  virtual void on_error(std::string_view message) = 0;
  virtual bool wants_stop() const = 0;
};

}  // namespace tensai
