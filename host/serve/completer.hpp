#pragma once

#include <memory>
#include <mutex>

#include "host/batch/batcher.hpp"
#include "host/constraint/constraint.hpp"
#include "host/generate/chat_format.hpp"
#include "host/serve/completion.hpp"

namespace tensai {

// Makes completions into jobs of one model's batch, and their replies into events. Any thread may
// call it.
class Completer {
 public:
  // Reads the weights. The model must outlive it.
  Completer(OpenedModel& model, const std::optional<TemplateSource>& from_user,
            const BatchOptions& batch, size_t queue);

  const Tokenizer& tokenizer() const { return tokenizer_; }
  // The most tokens in a prompt and its reply.
  size_t context() const { return context_; }
  size_t pool_bytes() const { return pool_bytes_; }
  BatchStats stats() const { return batcher_.stats(); }

  // Refuses it, or else returns at once and tells the listener of its progress.
  void start(const Completion& completion, const std::shared_ptr<CompletionListener>& listener);

 private:
  struct Chat {
    ChatFormat format;
    const Convention* convention;  // null if the template has no tools
  };

  static std::optional<Chat> read_template(const Checkpoint& checkpoint, const Tokenizer& tokenizer,
                                           const std::optional<TemplateSource>& from_user);
  const Convention* convention() const { return chat_ ? chat_->convention : nullptr; }
  Prompt chat_prompt(const Completion& completion) const;
  Prompt raw_prompt(const TextOrTokens& input) const;
  void check_token(Token token, const char* field) const;
  std::vector<size_t> boundaries(const Prompt& prompt) const;
  ReplyOptions reply_options(const Completion& completion);

  Log log_;
  Tokenizer tokenizer_;
  std::optional<Chat> chat_;
  size_t vocabulary_;
  size_t context_;
  size_t pool_bytes_;
  std::once_flag trie_made_;
  std::shared_ptr<const TokenTrie> trie_;
  std::atomic<size_t> requests_ = 0;
  Batcher batcher_;
};

}  // namespace tensai
