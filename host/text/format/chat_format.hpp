#pragma once

#include <optional>
#include <string>

#include "host/core/checkpoint/stored.hpp"
#include "host/text/chat/chat_template.hpp"
#include "host/text/format/prompt.hpp"
#include "host/text/tokenizer/tokenizer.hpp"
#include "host/text/tool_calls/tool_calls.hpp"

namespace tensai {

struct TemplateSource {
  std::string origin;  // names it in errors
  StoredTemplates templates;
};

// The user's if there is one, or else the model's. Fails if there is neither.
TemplateSource choose_template(const Checkpoint& checkpoint,
                               const std::optional<TemplateSource>& from_user);

// A source's templates, parsed: a request with tools gets the one for tools, if there is one.
class ChatFormat {
 public:
  // Without a tokenizer, BOS and EOS are empty unless a request spells them.
  explicit ChatFormat(const TemplateSource& source, const Tokenizer* tokenizer = nullptr);

  MarkedText render(const ChatRequest& request) const;
  // That text as the model gets it. The tokenizer is the constructor's. With a `context`, it may
  // throw HopelessPrompt. Without a `reader`, it fails for a request with pictures.
  Prompt prompt(const ChatRequest& request, const Tokenizer& tokenizer,
                std::optional<size_t> context = {},
                const std::optional<PictureReader>& reader = {}) const;
  // The control tokens with which the template ends the model's turn.
  const std::vector<Token>& turn_ends() const { return turn_ends_; }
  // Null if the template has no tools in a known form. It lives as long as this and its copies.
  const Convention* convention() const;

 private:
  struct Calls;

  const ChatTemplate& template_for(const ChatRequest& request) const;

  std::optional<ChatTemplate> standard_;
  std::optional<ChatTemplate> tool_use_;
  std::vector<Token> turn_ends_;
  ReasoningMarkers reasoning_;
  std::shared_ptr<Calls> calls_;
};

}  // namespace tensai
