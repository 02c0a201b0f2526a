#include "host/generate/chat_format.hpp"

#include "host/chat/conversation.hpp"
#include "host/checkpoint/checkpoint.hpp"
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
  if (tokenizer != nullptr) turn_end_ = find_turn_end(*tokenizer);
}

std::optional<Token> ChatFormat::find_turn_end(const Tokenizer& tokenizer) const {
  constexpr std::string_view kExchange = R"({"add_generation_prompt": false, "messages": [
      {"role": "user", "content": "?"}, {"role": "assistant", "content": "The answer."}]})";
  try {
    const MarkedText exchange = render(ChatRequest::parse(kExchange));
    const std::string_view ending = template_ending(exchange);
    if (!exchange.text.ends_with("The answer." + std::string(ending))) return std::nullopt;
    const std::vector<Token> tokens = tokenizer.encode({std::string(ending)});
    if (!tokens.empty() && tokenizer.is_control(tokens[0])) return tokens[0];
    return std::nullopt;
  } catch (const Error&) {
    // A template that rejects this exchange may still accept the real one.
    return std::nullopt;
  }
}

MarkedText ChatFormat::render(const ChatRequest& request) const {
  const bool for_tools = tool_use_ && is_given(request.conversation().tools);
  return (for_tools || !standard_ ? tool_use_ : standard_)->render(request);
}

Prompt ChatFormat::prompt(const ChatRequest& request, const Tokenizer& tokenizer) const {
  Prompt prompt{.marked = render(request), .turn_end = turn_end_};
  if (convention_ != nullptr) {
    prompt.marked.text += prompt_addition(*convention_, template_ending(prompt.marked));
  }
  prompt.tokens = tokenizer.encode(prompt.marked);
  return prompt;
}

}  // namespace tensai
