#include "host/server/service/routes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "host/core/support/fail.hpp"
#include "host/server/http/api_error.hpp"
#include "host/server/protocols/messages_api.hpp"
#include "host/server/protocols/responses_api.hpp"
#include "host/server/protocols/systemone.hpp"
#include "host/server/service/metrics.hpp"
#include "host/server/service/page.hpp"

namespace tensai {
namespace {

// Clients escape the slash in a model's id, and any space or accent.
std::string unescaped(std::string_view path) {
  std::string text;
  for (size_t at = 0; at < path.size(); ++at) {
    auto byte = static_cast<uint8_t>(path[at]);
    if (byte == '%' && at + 2 < path.size()) {
      const char* digits = &path[at + 1];
      at += std::from_chars(digits, digits + 2, byte, 16).ptr - digits;
    }
    text += static_cast<char>(byte);
  }
  return text;
}

[[noreturn]] void refuse_path(std::string_view path) {
  const char* advice =
      path.starts_with("/api/")
          ? "Ollama's API is not served, so set the client to OpenAI's, with this server's URL and "
            "/v1"
      : path.starts_with("/v1/") && !path.starts_with("/v1/v1/")
          ? "that part of the API is not served"
          : "give OpenAI's clients this server's URL with /v1, and Anthropic's without";
  refuse({404, "unknown_url"}, "there is nothing at {:.200}: {}", path, advice);
}

void check_encoding(const HttpRequest& head) {
  const std::string_view encoding = head.header("content-encoding");
  if (encoding.empty() || encoding == "identity") return;
  refuse({415}, "the body's Content-Encoding is {:.40}: send it uncompressed", encoding);
}

}  // namespace

Routes::Routes(RouteOptions options, Served served, Log log)
    : options_(std::move(options)), served_(std::move(served)), log_(std::move(log)) {
  for (const auto* slot : {&served_.generator, &served_.embedder, &served_.ranker}) {
    if (*slot) models_.push_back(slot->get());
  }
}

Routes::Route Routes::find_route(std::string_view path) {
  constexpr std::pair<std::string_view, Route> kRoutes[] = {
      {"/v1/chat/completions", &Routes::chat_completions},
      {"/v1/completions", &Routes::completions},
      {"/infill", &Routes::infill},
      {"/v1/responses", &Routes::responses},
      {"/v1/responses/input_tokens", &Routes::count_response_tokens},
      {"/v1/messages", &Routes::messages},
      {"/v1/messages/count_tokens", &Routes::count_message_tokens},
      {"/v1/systemone", &Routes::systemone},
      {"/v1/embeddings", &Routes::embeddings},
      {"/v1/rerank", &Routes::rerank},
      {"/v2/rerank", &Routes::rerank},
      {"/tokenize", &Routes::tokenize},
      {"/detokenize", &Routes::detokenize},
  };
  for (const auto& [known, route] : kRoutes) {
    if (path == known) return route;
  }
  return nullptr;
}

std::optional<HttpResponse> Routes::get(std::string_view path) const {
  if (path == "/v1/models") {
    std::vector<ServedModel> models(models_.size());
    std::ranges::transform(models_, models.begin(), &ModelSlot::describe);
    return model_list_response(models, started_);
  }
  if (constexpr std::string_view kOne = "/v1/models/"; path.starts_with(kOne)) {
    return model_response(model_named(unescaped(path.substr(kOne.size()))).describe(), started_);
  }
  if (path != "/metrics") return std::nullopt;
  Metrics metrics{requests_, refusals_, embedded_tokens_};
  metrics.reserved_bytes = served_.runtime->memory().used();
  metrics.memory_bytes = served_.runtime->memory().total();
  if (const auto service = served_.generator ? served_.generator->find() : nullptr) {
    const Completer& completer = static_cast<GenerationService&>(*service).completer();
    metrics.pool_bytes = completer.pool_bytes();
    metrics.batch = completer.stats();
  }
  return metrics_response(metrics);
}

HttpResponse Routes::health() const {
  try {
    for (const ModelSlot* model : models_) model->acquire();
  } catch (const ApiError& error) {
    return error_response(error.fault(), error.what());
  }
  return {.body = R"({"status":"ok"})"};
}

std::optional<HttpResponse> Routes::screen(const HttpRequest& head, Headers& headers) {
  ++requests_;
  try {
    check_host(head, options_.access);
    check_origin(head, options_.access, headers);
    if (head.method == "OPTIONS") return HttpResponse{.content_type = "text/plain"};
    std::optional<HttpResponse> response = page_file(head.path);
    if (head.path == "/health") response = health();
    if (!response) {
      check_key(head, options_.access);
      response = get(head.path);
    }
    if (!response && find_route(head.path) == nullptr) refuse_path(head.path);
    if (response ? head.method != "GET" && head.method != "HEAD" : head.method != "POST") {
      headers["Allow"] = response ? "GET, HEAD" : "POST";
      refuse({405}, "{} takes {}, not {:.20}", head.path, headers["Allow"], head.method);
    }
    check_encoding(head);
    return response;
  } catch (const std::exception& error) {
    return refusal(head, error);
  }
}

void Routes::handle(const HttpRequest& request, std::shared_ptr<Responder> responder) {
  try {
    if (responder->closed()) return;
    const Field body = Field::parse(request.body);
    (this->*find_route(request.path))({body, owner_of(request, body, options_.access), responder});
  } catch (const std::exception& error) {
    responder->send(refusal(request, error));
  }
}

HttpResponse Routes::refusal(const HttpRequest& request, const std::exception& error) {
  ++refusals_;
  Fault fault{dynamic_cast<const Error*>(&error) != nullptr ? 400U : 500U};
  if (const auto* detailed = dynamic_cast<const ApiError*>(&error)) fault = detailed->fault();
  log_.detail(
      fmt::format("{} {}: {}: {}", request.method, request.path, fault.status, error.what()));
  const bool is_anthropic = request.path.starts_with("/v1/messages");
  return (is_anthropic ? messages_error_response : error_response)(fault, error.what());
}

const ModelSlot& Routes::model_named(const std::string& name) const {
  const auto found = std::ranges::find(models_, name, &ModelSlot::id);
  if (found != models_.end()) return **found;
  check_model(name, models_.front()->id());
  return *models_.front();
}

void Routes::check_model(const std::string& name, const std::string& id) const {
  const auto is_alias = [&](const std::string& alias) { return alias == name || alias == "*"; };
  if (name.empty() || name == id || name == "tensai" ||
      std::ranges::any_of(options_.aliases, is_alias)) {
    return;
  }
  refuse({404, "model_not_found", "model"},
         "the model '{:.200}' is not served here: ask for '{}', or add the name with -alias", name,
         id);
}

std::shared_ptr<GenerationService> Routes::generator() const {
  if (!served_.generator) {
    fail("{} is an encoder, which cannot generate: use {}", models_.front()->id(),
         served_.embedder ? "/v1/embeddings" : "/v1/rerank");
  }
  return std::static_pointer_cast<GenerationService>(served_.generator->acquire());
}

std::shared_ptr<GenerationService> Routes::generator(const Field& body) const {
  if (served_.generator) check_model(body["model"].text_or(""), served_.generator->id());
  return generator();
}

std::shared_ptr<EncoderService> Routes::encoder(const ModelSlot& slot, const Field& body) const {
  check_model(body["model"].text_or(""), slot.id());
  return std::static_pointer_cast<EncoderService>(slot.acquire());
}

void Routes::chat_completions(const Post& post) { complete(post, read_chat_completion); }

void Routes::completions(const Post& post) { complete(post, read_text_completion); }

void Routes::infill(const Post& post) { complete(post, read_infill); }

void Routes::complete(const Post& post,
                      Completion (*read)(const Field&, const RequestDefaults&)) const {
  const auto model = generator(post.body);
  const Completion completion = read(post.body, model->defaults());
  WriterOptions writer{.model = served_.generator->id(),
                       .chat = completion.chat.has_value(),
                       .repeats_content = read == read_infill,
                       .logprobs = completion.reply.top_logprobs.has_value(),
                       .stream = post.body["stream"].flag(),
                       .stream_usage = post.body["stream_options"]["include_usage"].flag(),
                       .custom_tools = completion.custom_tools};
  model->completer().start(
      completion, post.owner,
      make_completion_writer(std::move(writer), model->tokenizer(), post.responder));
}

void Routes::responses(const Post& post) {
  const auto model = generator(post.body);
  const ResponsesRequest request = read_responses_request(post.body, model->defaults());
  model->completer().start(request.completion, post.owner,
                           make_responses_writer(request, served_.generator->id(), post.responder));
}

void Routes::count_response_tokens(const Post& post) {
  const auto model = generator(post.body);
  const size_t count = model->completer().count_tokens(
      read_responses_request(post.body, model->defaults()).completion, post.owner);
  post.responder->send(
      {.body = fmt::format(R"({{"object":"response.input_tokens","input_tokens":{}}})", count)});
}

void Routes::messages(const Post& post) {
  const auto model = generator(post.body);
  const MessagesRequest request = read_messages_request(post.body, model->defaults());
  if (request.ends_with_assistant) {
    fail(
        "messages: the last one may be the assistant's only if it is text to continue, after "
        "another");
  }
  try {
    model->completer().start(
        request.completion, post.owner,
        make_messages_writer(request, served_.generator->id(), post.responder));
  } catch (const ContextOverflow& overflow) {
    if (!overflow.tokens) {
      fail("prompt is too long: far over the maximum of {} tokens; shorten it, or raise -ctx",
           overflow.context - 1);
    }
    fail("prompt is too long: {} tokens > {} maximum; shorten it, or raise -ctx", *overflow.tokens,
         overflow.context - 1);
  }
}

void Routes::count_message_tokens(const Post& post) {
  const auto model = generator(post.body);
  const size_t count = model->completer().count_tokens(
      read_messages_request(post.body, model->defaults()).completion, post.owner);
  post.responder->send({.body = fmt::format(R"({{"input_tokens":{}}})", count)});
}

void Routes::systemone(const Post& post) {
  // `model` is ignored: clients name one of the service that they were written for.
  const auto model = generator();
  SystemOneRequest request = read_systemone(post.body, false);
  model->completer().ask(
      {model->defaults().chat.system, request.state.value_or(""), std::move(request.wordings)},
      post.owner, std::bind_front(systemone_json, std::move(request.questions)), post.responder);
}

void Routes::embeddings(const Post& post) {
  if (!served_.embedder) fail("no model embeds here: serve with -embed MODEL");
  const auto model = encoder(*served_.embedder, post.body);
  encode(model->queue(),
         read_embeddings_request(post.body, model->embedder(), served_.embedder->id(),
                                 options_.embeds_token_ids),
         post.responder);
}

void Routes::rerank(const Post& post) {
  if (!served_.ranker) fail("no model ranks here: serve with -rerank MODEL");
  const auto model = encoder(*served_.ranker, post.body);
  encode(model->queue(), read_rerank_request(post.body, model->embedder(), served_.ranker->id()),
         post.responder);
}

void Routes::encode(EmbedQueue& queue, EncoderRequest request,
                    const std::shared_ptr<Responder>& responder) {
  log_.detail(
      fmt::format("encoding {} texts of {} tokens in all", request.texts.size(), request.tokens));
  if (!responder->hold(request.response_bytes)) return;
  const bool accepted = queue.submit(
      {.texts = std::move(request.texts),
       .wants_stop = [responder] { return responder->closed(); },
       .on_done =
           [responder, write = std::move(request.write)](std::vector<Embedding> vectors) {
             responder->send(write(std::move(vectors)));
           },
       .on_error = [responder](auto message) { responder->send(error_response({500}, message)); }});
  if (!accepted) refuse_for_full_queue();
  embedded_tokens_ += request.tokens;
}

void Routes::tokenize(const Post& post) {
  const Field& body = post.body;
  const auto model = model_named(body["model"].text_or("")).acquire();
  const Tokenizer& tokenizer = model->tokenizer();
  const std::string text = body[body["prompt"] ? "prompt" : "content"].text();
  const std::vector<Token> tokens =
      body["parse_special"].flag() ? tokenizer.encode({text}) : tokenizer.encode_plain(text);
  post.responder->send({.body = fmt::format(R"({{"tokens":[{}],"count":{}}})",
                                            fmt::join(tokens, ","), tokens.size())});
}

void Routes::detokenize(const Post& post) {
  const auto model = model_named(post.body["model"].text_or("")).acquire();
  post.responder->send(detokenized_response(post.body["tokens"].tokens(), model->tokenizer()));
}

}  // namespace tensai
