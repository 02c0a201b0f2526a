#include "host/generate/chat_format.hpp"

#include "host/chat/conversation.hpp"
#include "host/checkpoint/checkpoint.hpp"
#include "host/generate/turn_ends.hpp"
#include "host/support/fail.hpp"

namespace tensai {

TemplateSource choose_template(const Checkpoint& checkpoint,
                               const std::optional<TemplateSource>& from_user) {
  if (from_user) return *from_user;
  const std::string path = checkpoint.path().string();
  TemplateSource source{"the chat template of " + path, stored_chat_templates(checkpoint)};
  if (!source.templates.standard && !source.templates.tool_use) {
    fail(
        "{} has no chat template: continue plain text with `run -raw`, or give a template with "
        "-chat-template FILE",
        path);
  }
  return source;
}

ChatFormat::ChatFormat(const TemplateSource& source, const Tokenizer* tokenizer)
    : convention_(find_convention(
          source.templates.tool_use ? *source.templates.tool_use : *source.templates.standard,
          tokenizer != nullptr ? tokenizer->rules().tool_calls : CallMarkers{})) {
  ChatTemplateOptions options{.origin = source.origin};
  if (tokenizer != nullptr) {
    if (const auto bos = tokenizer->bos()) options.bos_token = tokenizer->piece(*bos);
    if (const auto eos = tokenizer->eos()) options.eos_token = tokenizer->piece(*eos);
  }
  if (source.templates.standard) standard_.emplace(*source.templates.standard, options);
  if (source.templates.tool_use) tool_use_.emplace(*source.templates.tool_use, options);
  if (tokenizer != nullptr) {
    turn_ends_ = find_turn_ends(std::bind_front(&ChatFormat::render, this), *tokenizer);
  }
}

MarkedText ChatFormat::render(const ChatRequest& request) const {
  const bool for_tools = tool_use_ && is_given(request.conversation().tools);
  return (for_tools || !standard_ ? tool_use_ : standard_)->render(request);
}

Prompt ChatFormat::prompt(const ChatRequest& request, const Tokenizer& tokenizer) const {
  Prompt prompt{.marked = render(request), .turn_ends = turn_ends_};
  if (convention_ != nullptr && request.conversation().variables["enable_thinking"].truthy()) {
    prompt.marked.text += prompt_addition(*convention_, template_ending(prompt.marked));
  }
  prompt.tokens = tokenizer.encode(prompt.marked);
  return prompt;
}

}  // namespace tensai
