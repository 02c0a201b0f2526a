#include "host/generate/dialogue.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "host/generate/footprint.hpp"

namespace tensai {
namespace {

Sequence start_if_usable(OpenedModel& model, Prompter& prompter, const ChatOptions& chat,
                         const ReplyOptions& options) {
  const Prompt shortest = prompter.chat(make_request(chat, {}, "."));
  const Reply accepted(prompter.tokenizer(), shortest, options, model.plan().context);
  return model.engine().start();
}

}  // namespace

ChatRequest make_request(const ChatOptions& options, std::span<const ChatMessage> earlier,
                         std::string_view text) {
  std::vector<ChatMessage> messages;
  if (!options.system.empty()) messages.push_back({"system", options.system});
  messages.insert(messages.end(), earlier.begin(), earlier.end());
  messages.push_back({"user", std::string(text)});
  return ChatRequest(messages, options.think);
}

Dialogue::Dialogue(OpenedModel& model, Prompter& prompter, ChatOptions chat,
                   const ReplyOptions& reply)
    : model_(model),
      prompter_(prompter),
      chat_(std::move(chat)),
      reply_(reply),
      sequence_(start_if_usable(model, prompter, chat_, reply)) {}

Generated Dialogue::say(std::string_view text, const Listener& listener) {
  Prompt prompt = prompt_for(text, 0);
  const size_t dropped = turns_to_drop(text, prompt.tokens.size());
  if (dropped != 0) prompt = prompt_for(text, dropped);
  prompt.lasting_tokens = lasting_tokens(prompt, prompter_.tokenizer());
  Reply reply(prompter_.tokenizer(), prompt, reply_, model_.plan().context);
  if (dropped != 0) {
    model_.log().notice(fmt::format("the context is full: dropping the oldest {} of {} turns",
                                    dropped, messages_.size() / 2));
  }

  Generated result = generate(model_, sequence_, prompt, std::move(reply), listener);
  const std::string& answer = result.reply.text().answer;
  if (result.reply.finish() == Finish::cancelled && answer.empty()) return result;
  messages_.erase(messages_.begin(), messages_.begin() + static_cast<ptrdiff_t>(2 * dropped));
  messages_.push_back({"user", std::string(text)});
  messages_.push_back({"assistant", answer});
  return result;
}

Prompt Dialogue::prompt_for(std::string_view text, size_t dropped_turns) {
  return prompter_.chat(make_request(chat_, std::span(messages_).subspan(2 * dropped_turns), text));
}

size_t Dialogue::turns_to_drop(std::string_view text, size_t prompt_tokens) {
  const size_t room = tokens_that_fit(model_.plan(), model_.engine().pages().budget_bytes());
  const size_t longest_prompt = room - std::min(room / 4, reply_.max_tokens);
  if (prompt_tokens < longest_prompt) return 0;
  // What remains must be computed afresh, so make room for more than this turn.
  const size_t target = longest_prompt - room / 4;
  std::vector<size_t> counts(messages_.size() / 2);
  std::iota(counts.begin(), counts.end(), 0);
  const auto too_few = [&](size_t turns) {
    return prompt_for(text, turns).tokens.size() >= target;
  };
  return std::ranges::partition_point(counts, too_few) - counts.begin();
}

}  // namespace tensai
