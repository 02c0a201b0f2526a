#pragma once

#include <future>
#include <optional>

#include "host/inference/model/model.hpp"
#include "host/text/format/chat_format.hpp"
#include "host/text/format/prompt.hpp"

namespace tensai {

// Makes a model's prompts. The tokenizer loads on a thread of its own. While the first prompt waits
// for it, the weights are read, but only if that prompt is sure to be accepted.
class Prompter {
 public:
  // The model must outlive it.
  Prompter(OpenedModel& model, std::optional<TemplateSource> from_user);

  const Tokenizer& tokenizer() const { return tokenizer_.get(); }

  const ChatFormat& format();

  Prompt raw(std::string start);
  Prompt chat(const ChatRequest& request);

 private:
  bool loading() const;
  void read_weights_if_fits(std::string_view prompt);

  OpenedModel& model_;
  std::optional<TemplateSource> from_user_;
  std::shared_future<Tokenizer> tokenizer_;
  std::optional<ChatFormat> format_;
};

// What `Prompt::lasting_tokens` is for a chat's prompt, if a turn follows.
size_t lasting_tokens(const Prompt& prompt, const Tokenizer& tokenizer);

}  // namespace tensai
