#pragma once

#include <atomic>
#include <ctime>

#include "host/embed/embed_queue.hpp"
#include "host/serve/access.hpp"
#include "host/serve/completer.hpp"
#include "host/serve/openai_replies.hpp"
#include "host/serve/openai_requests.hpp"

namespace tensai {

struct RouteOptions {
  AccessOptions access;
  RequestDefaults defaults;
  std::vector<std::string> aliases;  // further names that `model` may give; "*" is any
  bool embeds_token_ids = false;
};

// What is served. At least one of the two is there.
struct Served {
  Completer* completer = nullptr;
  std::string completer_id;
  const Embedder* embedder = nullptr;
  EmbedQueue* embed_queue = nullptr;
  std::string embedder_id;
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
  HttpResponse refusal(const HttpRequest& request, const std::exception& error);
  void check_model(const Field& body, const std::string& id) const;

  void chat_completions(const Field& body, const std::shared_ptr<Responder>& responder);
  void completions(const Field& body, const std::shared_ptr<Responder>& responder);
  void complete(const Field& body, Completion (*read)(const Field&, const RequestDefaults&),
                const std::shared_ptr<Responder>& responder) const;
  void embeddings(const Field& body, const std::shared_ptr<Responder>& responder);
  std::vector<std::vector<Token>> texts_to_embed(const Field& input) const;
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
