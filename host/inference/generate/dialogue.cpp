#include "host/inference/generate/dialogue.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "host/core/support/fail.hpp"
#include "host/inference/batch/preamble.hpp"
#include "host/inference/model/footprint.hpp"

namespace tensai {
namespace {

using Kind = ReplyEvent::Kind;

constexpr size_t kMostRounds = 4;
constexpr size_t kMostCallsInRound = 8;

std::vector<ChatMessage> opening(const ChatOptions& options) {
  if (options.system.empty()) return {};
  return {{"system", options.system}};
}

ChatMessage question(std::string_view text, std::span<const PictureFile> pictures) {
  ChatMessage message{"user", std::string(text)};
  for (const PictureFile& file : pictures) message.pictures.push_back({0, file});
  return message;
}

bool is_complete(const Reply& reply) {
  return reply.finish() == Finish::end_token || reply.finish() == Finish::stop_string;
}

// Adds the events to the message, and returns those that are no part of a call.
ReplyText gather(const std::vector<ReplyEvent>& events, ChatMessage& message) {
  ReplyText text;
  for (const ReplyEvent& event : events) {
    if (event.kind == Kind::reasoning) text.reasoning += event.text;
    if (event.kind == Kind::content) text.answer += event.text;
    if (event.kind == Kind::call) message.calls.push_back({make_call_id(), event.text});
    if (event.kind == Kind::arguments) message.calls[event.index].arguments += event.text;
  }
  message.reasoning += text.reasoning;
  message.content += text.answer;
  return text;
}

}  // namespace

ChatRequest make_request(const ChatOptions& options, std::string_view text,
                         std::span<const PictureFile> pictures) {
  std::vector<ChatMessage> messages = opening(options);
  messages.push_back(question(text, pictures));
  return ChatRequest(messages, options.think);
}

std::vector<ChatMessage> all_messages(const ChatOptions& options, std::span<const ChatTurn> turns) {
  std::vector<ChatMessage> messages = opening(options);
  for (const ChatTurn& turn : turns) messages.append_range(turn);
  return messages;
}

Dialogue::Dialogue(OpenedModel& model, Prompter& prompter, ChatOptions chat, ReplyOptions reply,
                   std::vector<LocalTool> tools)
    : model_(model),
      prompter_(prompter),
      chat_(std::move(chat)),
      reply_(std::move(reply)),
      tools_(std::move(tools)),
      batch_(start_if_usable()) {}

ContinuousBatch Dialogue::start_if_usable() {
  if (!tools_.empty() && prompter_.format().convention() == nullptr) {
    fail(
        "this model's chat template has no tools in a form that is known here: leave out -tool, "
        "or give -chat-template FILE");
  }
  const Prompt shortest = prompt_for({{"user", "."}}, 0);
  const Reply accepted(prompter_.tokenizer(), shortest, reply_, model_.plan().context);
  return batch_of_one(model_);
}

DialogueTurn Dialogue::say(std::string_view text, const Listener& listener,
                           std::span<const PictureFile> pictures) {
  return answer(question(text, pictures), listener);
}

DialogueTurn Dialogue::answer_again(const Listener& listener, const SamplingOptions& sampling) {
  const SamplingOptions usual = std::exchange(reply_.sampling, sampling);
  const ChatTurn last = std::move(turns_.back());
  turns_.pop_back();
  const auto restore = [&](bool is_replaced) {
    reply_.sampling = usual;
    if (!is_replaced) turns_.push_back(last);
  };
  try {
    DialogueTurn result = answer(last.front(), listener);
    restore(result.is_kept);
    return result;
  } catch (...) {
    restore(false);
    throw;
  }
}

void Dialogue::restart(ChatOptions chat, std::vector<ChatTurn> turns) {
  Messages messages = all_messages(chat, turns);
  messages.push_back({"user", "."});
  prompter_.chat(ChatRequest(messages, chat.think));
  chat_ = std::move(chat);
  turns_ = std::move(turns);
  dropped_turns_ = 0;
}

void Dialogue::set_options(ChatOptions chat, ReplyOptions reply) {
  prompter_.chat(make_request(chat, "."));
  chat_ = std::move(chat);
  reply_ = std::move(reply);
}

DialogueTurn Dialogue::answer(ChatMessage asked, const Listener& listener) {
  DialogueTurn result;
  Messages turn{std::move(asked)};
  size_t dropped = dropped_turns_;
  ChatMessage reply;
  while (true) {
    reply = {.role = "assistant"};
    result.rounds.push_back(reply_to(fitting_prompt(turn, dropped), listener, reply));
    if (reply.calls.empty() || !is_complete(result.rounds.back().reply)) break;
    if (result.rounds.size() > kMostRounds) {
      model_.log().notice(
          fmt::format("the model was still calling tools after {} rounds", kMostRounds));
      break;
    }
    if (!reply.content.empty()) listener.on_text({.answer = "\n\n"});
    turn.push_back(reply);
    std::ranges::move(results_of(reply.calls, listener), std::back_inserter(turn));
    if (result.rounds.size() == kMostRounds) {
      turn.back().content += "\n\nNo further call will be run. Answer now.";
    }
  }
  result.text = {reply.reasoning, reply.content};
  if (result.rounds.back().reply.finish() == Finish::cancelled && reply.content.empty())
    return result;
  turn.push_back({"assistant", reply.content});
  dropped_turns_ = dropped;
  turns_.push_back(std::move(turn));
  result.is_kept = true;
  return result;
}

Generated Dialogue::reply_to(const Prompt& prompt, const Listener& listener, ChatMessage& message) {
  Reply reply(prompter_.tokenizer(), prompt, reply_, model_.plan().context);
  const size_t preamble = preamble_of(prompt);
  if (tools_.empty()) {
    Generated generated =
        generate(batch_, prompt, std::move(reply), listener, model_.log(), preamble);
    message.reasoning = generated.reply.text().reasoning;
    message.content = generated.reply.text().answer;
    return generated;
  }
  std::vector<Tool> tools;
  tools.reserve(tools_.size());
  for (const auto& [declaration, run] : tools_)
    tools.push_back({declaration.name, declaration.parameters});
  const Convention& convention = *prompter_.format().convention();
  const auto parser = std::make_shared<CallParser>(convention, tools);
  Listener without_calls = listener;
  without_calls.on_text = [&](const ReplyText& piece) {
    listener.on_text(gather(parser->push(piece.reasoning, piece.answer), message));
  };
  reply.follow(parser);
  Generated generated =
      generate(batch_, prompt, std::move(reply), without_calls, model_.log(), preamble);
  const bool complete = is_complete(generated.reply);
  std::vector<ReplyEvent> rest =
      parser->finish(complete ? CallParser::Ending::complete : CallParser::Ending::cut_short);
  // A call that was cut before its name would pass for text.
  if (!complete && !convention.marker().empty()) {
    for (ReplyEvent& event : rest) {
      event.text = event.text.substr(0, event.text.find(convention.marker()));
    }
  }
  listener.on_text(gather(rest, message));
  return generated;
}

Dialogue::Messages Dialogue::results_of(std::span<const ChatCall> calls,
                                        const Listener& listener) const {
  Messages results;
  for (const ChatCall& call : calls) {
    const bool runs = results.size() < kMostCallsInRound && !listener.wants_stop();
    std::string result = runs ? result_of(call) : "Error: too many calls at once.";
    model_.log().detail(fmt::format("call of {} with {}:\n{}", call.name, call.arguments, result));
    results.push_back({.role = "tool", .content = std::move(result), .call_id = call.id});
  }
  return results;
}

std::string Dialogue::result_of(const ChatCall& call) const {
  try {
    for (const auto& [declaration, run] : tools_) {
      if (declaration.name == call.name) return run(call.arguments);
    }
    fail("there is no tool named {}", call.name);
  } catch (const Error& error) {
    model_.log().notice(fmt::format("a tool call failed: {}", error.what()));
    return fmt::format("Error: {}", error.what());
  }
}

Prompt Dialogue::prompt_for(const Messages& turn, size_t dropped_turns) {
  Messages messages = all_messages(chat_, std::span(turns_).subspan(dropped_turns));
  messages.append_range(turn);
  return prompter_.chat(request_for(messages));
}

ChatRequest Dialogue::request_for(const Messages& messages) const {
  ChatExtras extras;
  for (const LocalTool& tool : tools_) extras.tools.push_back(tool.declaration);
  return ChatRequest(messages, chat_.think, extras);
}

size_t Dialogue::preamble_of(const Prompt& prompt) {
  if (model_.prefix_store().folder.empty() || (chat_.system.empty() && tools_.empty())) return 0;
  const ChatTurn shortest{{"user", "."}};
  return preamble_tokens(request_for(all_messages(chat_, {&shortest, 1})), prompt,
                         prompter_.format(), prompter_.tokenizer());
}

Prompt Dialogue::fitting_prompt(const Messages& turn, size_t& dropped_turns) {
  Prompt prompt = prompt_for(turn, dropped_turns);
  if (const size_t count = turns_to_drop(turn, prompt.tokens.size()); count > dropped_turns) {
    dropped_turns = count;
    prompt = prompt_for(turn, count);
    if (prompt.tokens.size() < model_.plan().context) {
      model_.log().notice(fmt::format("the context is full: dropping the oldest {} of {} turns",
                                      count - dropped_turns_, turns_.size() - dropped_turns_));
    }
  }
  prompt.lasting_tokens = lasting_tokens(prompt, prompter_.tokenizer());
  return prompt;
}

size_t Dialogue::turns_to_drop(const Messages& turn, size_t prompt_tokens) {
  const size_t room = tokens_that_fit(model_.plan(), model_.engine().pages().budget_bytes());
  const size_t longest_prompt = room - std::min(room / 4, reply_.max_tokens);
  if (prompt_tokens < longest_prompt) return 0;
  // What remains must be computed afresh, so make room for more than this turn.
  const size_t target = longest_prompt - room / 4;
  std::vector<size_t> counts(turns_.size() - dropped_turns_);
  std::iota(counts.begin(), counts.end(), dropped_turns_);
  const auto too_few = [&](size_t turns) {
    return prompt_for(turn, turns).tokens.size() >= target;
  };
  return dropped_turns_ + (std::ranges::partition_point(counts, too_few) - counts.begin());
}

}  // namespace tensai
