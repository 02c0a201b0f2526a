#pragma once

#include <memory>
#include <mutex>

#include "host/inference/ask/ask.hpp"
#include "host/inference/batch/batcher.hpp"
#include "host/server/completion/completion.hpp"
#include "host/server/http/http.hpp"
#include "host/text/constraint/constraint.hpp"
#include "host/text/format/chat_format.hpp"

namespace tensai {

// Requests share cached state only with those that have the same of both.
struct Requester {
  std::string owner;
  size_t adapter;  // as `Sharing::adapter`
};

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
  bool has_template() const { return chat_.has_value(); }
  size_t pool_bytes() const { return pool_bytes_; }
  BatchStats stats() const { return batcher_.stats(); }

  // Refuses it, or else returns at once and tells the listener of its progress.
  void start(const Completion& completion, const Requester& requester,
             const std::shared_ptr<CompletionListener>& listener);
  // Of a chat's prompt, however long.
  size_t count_tokens(const Completion& completion, const std::string& owner) const {
    return chat_prompt(completion, owner).tokens.size();
  }

  // Refuses it, or else returns at once and sends the response that `write` makes.
  void ask(const Inquiry& inquiry, const Requester& requester,
           std::function<std::string(const Answers&)> write,
           const std::shared_ptr<Responder>& responder);

 private:
  const Convention* convention(const Completion& completion) const {
    return completion.tools.empty() ? nullptr : chat().convention();
  }
  const ChatFormat& chat() const;
  std::vector<Prompt> prompts_that_fit(const Completion& completion,
                                       const std::string& owner) const;
  Prompt chat_prompt(const Completion& completion, const std::string& owner,
                     std::optional<size_t> context = {}) const;
  Prompt raw_prompt(const TextOrTokens& input, const std::optional<std::string>& suffix) const;
  void check_token(Token token, const char* field) const;
  std::vector<size_t> boundaries(const Prompt& prompt) const;
  ReplyOptions reply_options(const Completion& completion);

  Log log_;
  Tokenizer tokenizer_;
  std::optional<ChatFormat> chat_;
  Vision* vision_;
  size_t vocabulary_;
  size_t context_;
  size_t pool_bytes_;
  std::once_flag trie_made_;
  std::shared_ptr<const TokenTrie> trie_;
  std::atomic<size_t> requests_ = 0;
  Batcher batcher_;
};

}  // namespace tensai
