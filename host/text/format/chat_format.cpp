#include "host/text/format/chat_format.hpp"

#include <mutex>

#include "host/core/checkpoint/checkpoint.hpp"
#include "host/core/support/fail.hpp"
#include "host/text/chat/conversation.hpp"
#include "host/text/format/reasoning.hpp"
#include "host/text/format/turn_ends.hpp"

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

// It is worked out when it is first needed, which a chat without tools is spared.
struct ChatFormat::Calls {
  std::string source;
  CallMarkers own;
  std::vector<std::string> ends;
  std::once_flag found;
  std::optional<Convention> convention;
};

ChatFormat::ChatFormat(const TemplateSource& source, const Tokenizer* tokenizer)
    : calls_(std::make_shared<Calls>()) {
  ChatTemplateOptions options{.origin = source.origin};
  if (tokenizer != nullptr) {
    if (const auto bos = tokenizer->bos()) options.bos_token = tokenizer->piece(*bos);
    if (const auto eos = tokenizer->eos()) options.eos_token = tokenizer->piece(*eos);
  }
  if (source.templates.standard) standard_.emplace(*source.templates.standard, options);
  if (source.templates.tool_use) tool_use_.emplace(*source.templates.tool_use, options);
  calls_->source = tool_use_ ? *source.templates.tool_use : *source.templates.standard;
  if (tokenizer == nullptr) return;

  turn_ends_ = find_turn_ends(
      [&](const ChatRequest& request) { return template_for(request).render(request); },
      *tokenizer);
  reasoning_ = tokenizer->rules().reasoning;
  if (reasoning_.opener.empty())
    reasoning_ = find_reasoning_markers(standard_ ? *standard_ : *tool_use_);
  calls_->own = tokenizer->rules().tool_calls;
  for (const std::span<const Token> tokens : {tokenizer->end_tokens(), {turn_ends_}}) {
    for (const Token token : tokens) {
      if (tokenizer->is_control(token)) calls_->ends.emplace_back(tokenizer->piece(token));
    }
  }
}

const Convention* ChatFormat::convention() const {
  std::call_once(calls_->found, [&] {
    calls_->convention = find_convention(tool_use_ ? *tool_use_ : *standard_, calls_->source,
                                         calls_->own, calls_->ends);
  });
  return calls_->convention ? &*calls_->convention : nullptr;
}

const ChatTemplate& ChatFormat::template_for(const ChatRequest& request) const {
  const bool for_tools = tool_use_ && is_given(request.conversation().tools);
  return for_tools || !standard_ ? *tool_use_ : *standard_;
}

MarkedText ChatFormat::render(const ChatRequest& request) const {
  return template_for(request).render(request, [&](std::span<const ChatCall> calls) {
    return spell_calls(convention() != nullptr ? *convention() : declared_convention({}), calls);
  });
}

Prompt ChatFormat::prompt(const ChatRequest& request, const Tokenizer& tokenizer,
                          std::optional<size_t> context,
                          const std::optional<PictureReader>& reader) const {
  Prompt prompt{.marked = render(request), .turn_ends = turn_ends_, .reasoning = reasoning_};
  if (request.conversation().variables["enable_thinking"].truthy()) {
    prompt.marked.text += reasoning_opener_after(template_ending(prompt.marked));
  }
  const std::span files(request.conversation().pictures);
  if (!files.empty() && !reader) refuse_pictures();
  const Pictures pictures =
      files.empty() ? Pictures() : spell_pictures(prompt.marked, files, *reader, context);
  if (context) refuse_hopeless_prompt(prompt.marked, tokenizer, *context);
  prompt.tokens = tokenizer.encode(prompt.marked);
  if (!files.empty()) prompt.media = find_media_spans(prompt.tokens, pictures, *reader, tokenizer);
  return prompt;
}

}  // namespace tensai
