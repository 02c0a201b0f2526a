#include "host/inference/generate/prompter.hpp"

#include <algorithm>

#include "host/text/chat/conversation.hpp"

namespace tensai {
namespace {

// Nothing if the template fails, which may only be for lack of the tokenizer's BOS and EOS.
std::optional<MarkedText> rehearse(const TemplateSource& source, const ChatRequest& request) {
  try {
    return ChatFormat(source).render(request);
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace

Prompter::Prompter(OpenedModel& model, std::optional<TemplateSource> from_user)
    : model_(model),
      from_user_(std::move(from_user)),
      tokenizer_(std::async(std::launch::async, Tokenizer::load, std::cref(model.checkpoint()))) {}

Prompt Prompter::raw(std::string start) {
  if (loading() && !start.empty()) read_weights_if_fits(start);
  Prompt prompt{.marked = {std::move(start)}, .raw = true};
  prompt.tokens = tokenizer().encode_raw_prompt(prompt.marked.text);
  try {
    prompt.turn_ends = format().turn_ends();
  } catch (const Error& error) {
    model_.log().detail(text("no template tells how a turn ends: ", error.what()));
  }
  return prompt;
}

const ChatFormat& Prompter::format() {
  if (!format_) format_.emplace(choose_template(model_.checkpoint(), from_user_), &tokenizer());
  return *format_;
}

Prompt Prompter::chat(const ChatRequest& request) {
  if (loading() && request.conversation().pictures.empty()) {
    const auto draft = rehearse(choose_template(model_.checkpoint(), from_user_), request);
    if (draft) read_weights_if_fits(draft->text);
  }
  return format().prompt(request, tokenizer(), std::nullopt, picture_reader(model_.vision()));
}

bool Prompter::loading() const {
  return tokenizer_.wait_for(std::chrono::seconds(0)) != std::future_status::ready;
}

void Prompter::read_weights_if_fits(std::string_view prompt) {
  // A token has at least a byte. The margin is for markers, and for what a normalizer adds.
  if (prompt.size() < model_.plan().context / 2) model_.engine();
}

size_t lasting_tokens(const Prompt& prompt, const Tokenizer& tokenizer) {
  // One more, which may span the seam between the user's text and the template's.
  const size_t ending = tokenizer.encode({std::string(template_ending(prompt.marked))}).size() + 1;
  return prompt.tokens.size() - std::min(ending, prompt.tokens.size());
}

}  // namespace tensai
