#pragma once

#include <atomic>
#include <ctime>

#include "host/embed/embed_queue.hpp"
#include "host/serve/access.hpp"
#include "host/serve/completer.hpp"
#include "host/serve/encoder_requests.hpp"
#include "host/serve/openai_replies.hpp"
#include "host/serve/openai_requests.hpp"

namespace tensai {

struct RouteOptions {
  AccessOptions access;
  RequestDefaults defaults;
  std::vector<std::string> aliases;  // further names that `model` may give; "*" is any
  bool embeds_token_ids = false;
};

struct ServedEncoder {
  EmbedQueue* queue = nullptr;
  std::string id;
};

// What is served. At least one of the three is there.
struct Served {
  Completer* completer = nullptr;
  std::string completer_id;
  ServedEncoder embedder;
  ServedEncoder ranker;
};

class Routes final : public HttpHandler {
 public:
  Routes(RouteOptions options, Served served, Log log);

  std::optional<HttpResponse> screen(const HttpRequest& head, Headers& headers) override;
  void handle(const HttpRequest& request, std::shared_ptr<Responder> responder) override;

 private:
  using Post = void (Routes::*)(const Field& body, const std::shared_ptr<Responder>& responder);

  static Post find_post(std::string_view path);
  // Nothing if there is no such page.
  std::optional<HttpResponse> get(std::string_view path) const;
  HttpResponse health() const;
  HttpResponse refusal(const HttpRequest& request, const std::exception& error);
  // Any of the served ones by its id, or the first by another name for it.
  const ServedModel& model_named(const std::string& name) const;
  void check_model(const std::string& name, const std::string& id) const;

  Completer& completer() const;
  // Fails unless the body asks for it.
  Completer& completer(const Field& body) const;

  void chat_completions(const Field& body, const std::shared_ptr<Responder>& responder);
  void completions(const Field& body, const std::shared_ptr<Responder>& responder);
  void complete(const Field& body, Completion (*read)(const Field&, const RequestDefaults&),
                const std::shared_ptr<Responder>& responder) const;
  void responses(const Field& body, const std::shared_ptr<Responder>& responder);
  void count_response_tokens(const Field& body, const std::shared_ptr<Responder>& responder);
  void messages(const Field& body, const std::shared_ptr<Responder>& responder);
  void count_message_tokens(const Field& body, const std::shared_ptr<Responder>& responder);
  void systemone(const Field& body, const std::shared_ptr<Responder>& responder);
  void embeddings(const Field& body, const std::shared_ptr<Responder>& responder);
  void rerank(const Field& body, const std::shared_ptr<Responder>& responder);
  void encode(EmbedQueue& queue, EncoderRequest request,
              const std::shared_ptr<Responder>& responder);
  void tokenize(const Field& body, const std::shared_ptr<Responder>& responder);

  RouteOptions options_;
  Served served_;
  Log log_;
  std::vector<ServedModel> models_;
  int64_t started_ = std::time(nullptr);
  std::atomic<size_t> requests_ = 0;
  std::atomic<size_t> refusals_ = 0;
  std::atomic<size_t> embedded_tokens_ = 0;
};

}  // namespace tensai
