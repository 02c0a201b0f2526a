#pragma once

#include <atomic>
#include <ctime>

#include "host/server/http/access.hpp"
#include "host/server/protocols/encoder_requests.hpp"
#include "host/server/service/model_slot.hpp"

namespace tensai {

struct RouteOptions {
  AccessOptions access;
  std::vector<std::string> aliases;  // further names that `model` may give; "*" is any
  bool embeds_token_ids = false;
};

// What is served. At least one of the three is there.
struct Served {
  std::shared_ptr<Runtime> runtime;      // which they share
  std::unique_ptr<ModelSlot> generator;  // of a GenerationService
  std::unique_ptr<ModelSlot> embedder;   // of an EncoderService, as is the next
  std::unique_ptr<ModelSlot> ranker;
};

class Routes final : public HttpHandler {
 public:
  Routes(RouteOptions options, Served served, Log log);

  std::optional<HttpResponse> screen(const HttpRequest& head, Headers& headers) override;
  void handle(const HttpRequest& request, std::shared_ptr<Responder> responder) override;

 private:
  struct Post {
    Field body;
    std::string owner;
    std::shared_ptr<Responder> responder;
  };
  using Route = void (Routes::*)(const Post&);

  static Route find_route(std::string_view path);
  // Nothing if there is no such page.
  std::optional<HttpResponse> get(std::string_view path) const;
  HttpResponse health() const;
  HttpResponse refusal(const HttpRequest& request, const std::exception& error);
  // Any of the served ones by its id, or the first by another name for it.
  const ModelSlot& model_named(const std::string& name) const;
  void check_model(const std::string& name, const std::string& id) const;

  std::shared_ptr<GenerationService> generator() const;
  // These fail unless the body asks for that model.
  std::shared_ptr<GenerationService> generator(const Field& body) const;
  std::shared_ptr<EncoderService> encoder(const ModelSlot& slot, const Field& body) const;

  void chat_completions(const Post& post);
  void completions(const Post& post);
  void infill(const Post& post);
  void complete(const Post& post, Completion (*read)(const Field&, const RequestDefaults&)) const;
  void responses(const Post& post);
  void count_response_tokens(const Post& post);
  void messages(const Post& post);
  void count_message_tokens(const Post& post);
  void systemone(const Post& post);
  void embeddings(const Post& post);
  void rerank(const Post& post);
  void encode(EmbedQueue& queue, EncoderRequest request,
              const std::shared_ptr<Responder>& responder);
  void tokenize(const Post& post);
  void detokenize(const Post& post);

  RouteOptions options_;
  Served served_;
  Log log_;
  std::vector<const ModelSlot*> models_;
  int64_t started_ = std::time(nullptr);
  std::atomic<size_t> requests_ = 0;
  std::atomic<size_t> refusals_ = 0;
  std::atomic<size_t> embedded_tokens_ = 0;
};

}  // namespace tensai
