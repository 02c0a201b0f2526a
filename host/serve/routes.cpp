#include "host/serve/routes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "host/serve/api_error.hpp"
#include "host/serve/messages_api.hpp"
#include "host/serve/metrics.hpp"
#include "host/serve/page.hpp"
#include "host/serve/responses_api.hpp"
#include "host/serve/systemone.hpp"
#include "host/support/fail.hpp"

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
          : "give OpenAI's clients this server's URL with /v1, and Anthropic's without";
  refuse({404, "unknown_url"}, "there is nothing at {:.200}: {}", path, advice);
}

void check_encoding(const HttpRequest& head) {
  const std::string_view encoding = head.header("content-encoding");
  if (encoding.empty() || encoding == "identity") return;
  refuse({415}, "the body's Content-Encoding is {:.40}: send it uncompressed", encoding);
}

// Before a stream's 200 goes out, so that a client or a proxy can turn elsewhere.
void check_device(std::string_view loss) {
  if (!loss.empty()) refuse({503, "device_lost"}, "{}", loss);
}

}  // namespace

Routes::Routes(RouteOptions options, Served served, Log log)
    : options_(std::move(options)), served_(std::move(served)), log_(std::move(log)) {
  if (served_.completer != nullptr) {
    models_.push_back({served_.completer_id, served_.completer->context(), "generation",
                       &served_.completer->tokenizer()});
  }
  const auto add = [&](const ServedEncoder& encoder, std::string_view kind) {
    if (encoder.queue == nullptr) return;
    const Embedder& embedder = encoder.queue->embedder();
    models_.push_back({encoder.id, embedder.most_tokens(), kind, &embedder.tokenizer()});
  };
  add(served_.embedder, "embedding");
  add(served_.ranker, "rerank");
}

Routes::Post Routes::find_post(std::string_view path) {
  constexpr std::pair<std::string_view, Post> kPosts[] = {
      {"/v1/chat/completions", &Routes::chat_completions},
      {"/v1/completions", &Routes::completions},
      {"/v1/responses", &Routes::responses},
      {"/v1/responses/input_tokens", &Routes::count_response_tokens},
      {"/v1/messages", &Routes::messages},
      {"/v1/messages/count_tokens", &Routes::count_message_tokens},
      {"/v1/systemone", &Routes::systemone},
      {"/v1/embeddings", &Routes::embeddings},
      {"/v1/rerank", &Routes::rerank},
      {"/tokenize", &Routes::tokenize},
  };
  for (const auto& [known, post] : kPosts) {
    if (path == known) return post;
  }
  return nullptr;
}

std::optional<HttpResponse> Routes::get(std::string_view path) const {
  if (path == "/v1/models") return model_list_response(models_, started_);
  if (constexpr std::string_view kOne = "/v1/models/"; path.starts_with(kOne)) {
    return model_response(model_named(unescaped(path.substr(kOne.size()))), started_);
  }
  if (path != "/metrics") return std::nullopt;
  Metrics metrics{requests_, refusals_, embedded_tokens_};
  if (served_.completer != nullptr) {
    metrics.pool_bytes = served_.completer->pool_bytes();
    metrics.batch = served_.completer->stats();
  }
  return metrics_response(metrics);
}

HttpResponse Routes::health() const {
  std::string_view loss = served_.completer != nullptr ? served_.completer->lost_device() : "";
  for (const EmbedQueue* queue : {served_.embedder.queue, served_.ranker.queue}) {
    if (queue != nullptr && loss.empty()) loss = queue->embedder().lost_device();
  }
  if (!loss.empty()) return error_response({503, "device_lost"}, loss);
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
    if (!response && find_post(head.path) == nullptr) refuse_path(head.path);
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
    (this->*find_post(request.path))(Field::parse(request.body), responder);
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

const ServedModel& Routes::model_named(const std::string& name) const {
  const auto found = std::ranges::find(models_, name, &ServedModel::id);
  if (found != models_.end()) return *found;
  check_model(name, models_.front().id);
  return models_.front();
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

void Routes::chat_completions(const Field& body, const std::shared_ptr<Responder>& responder) {
  complete(body, read_chat_completion, responder);
}

void Routes::completions(const Field& body, const std::shared_ptr<Responder>& responder) {
  complete(body, read_text_completion, responder);
}

Completer& Routes::completer() const {
  if (served_.completer == nullptr) {
    fail("{} is an encoder, which cannot generate: use {}", models_.front().id,
         served_.embedder.queue != nullptr ? "/v1/embeddings" : "/v1/rerank");
  }
  check_device(served_.completer->lost_device());
  return *served_.completer;
}

Completer& Routes::completer(const Field& body) const {
  if (served_.completer != nullptr) check_model(body["model"].text_or(""), served_.completer_id);
  return completer();
}

void Routes::complete(const Field& body, Completion (*read)(const Field&, const RequestDefaults&),
                      const std::shared_ptr<Responder>& responder) const {
  Completer& model = completer(body);
  const Completion completion = read(body, options_.defaults);
  WriterOptions writer{.model = served_.completer_id,
                       .chat = completion.chat.has_value(),
                       .logprobs = completion.reply.top_logprobs.has_value(),
                       .stream = body["stream"].flag(),
                       .stream_usage = body["stream_options"]["include_usage"].flag()};
  model.start(completion, make_completion_writer(std::move(writer), model.tokenizer(), responder));
}

void Routes::responses(const Field& body, const std::shared_ptr<Responder>& responder) {
  Completer& model = completer(body);
  const ResponsesRequest request = read_responses_request(body, options_.defaults);
  model.start(request.completion, make_responses_writer(request, served_.completer_id, responder));
}

void Routes::count_response_tokens(const Field& body, const std::shared_ptr<Responder>& responder) {
  const size_t count =
      completer(body).count_tokens(read_responses_request(body, options_.defaults).completion);
  responder->send(
      {.body = fmt::format(R"({{"object":"response.input_tokens","input_tokens":{}}})", count)});
}

void Routes::messages(const Field& body, const std::shared_ptr<Responder>& responder) {
  Completer& model = completer(body);
  const MessagesRequest request = read_messages_request(body, options_.defaults);
  if (request.ends_with_assistant) {
    fail(
        "messages: the last one may be the assistant's only if it is text to continue, after "
        "another");
  }
  try {
    model.start(request.completion, make_messages_writer(request, served_.completer_id, responder));
  } catch (const ContextOverflow& overflow) {
    fail("prompt is too long: {} tokens > {} maximum; shorten it, or raise -ctx", overflow.tokens,
         overflow.context - 1);
  }
}

void Routes::count_message_tokens(const Field& body, const std::shared_ptr<Responder>& responder) {
  const size_t count =
      completer(body).count_tokens(read_messages_request(body, options_.defaults).completion);
  responder->send({.body = fmt::format(R"({{"input_tokens":{}}})", count)});
}

void Routes::systemone(const Field& body, const std::shared_ptr<Responder>& responder) {
  // `model` is ignored: clients name one of the service that they were written for.
  Completer& model = completer();
  SystemOneRequest request = read_systemone(body, false);
  model.ask(
      {options_.defaults.chat.system, request.state.value_or(""), std::move(request.wordings)},
      std::bind_front(systemone_json, std::move(request.questions)), responder);
}

void Routes::embeddings(const Field& body, const std::shared_ptr<Responder>& responder) {
  const auto& [queue, id] = served_.embedder;
  if (queue == nullptr) fail("no model embeds here: serve with -embed MODEL");
  check_model(body["model"].text_or(""), id);
  encode(*queue, read_embeddings_request(body, queue->embedder(), id, options_.embeds_token_ids),
         responder);
}

void Routes::rerank(const Field& body, const std::shared_ptr<Responder>& responder) {
  const auto& [queue, id] = served_.ranker;
  if (queue == nullptr) fail("no model ranks here: serve with -rerank MODEL");
  check_model(body["model"].text_or(""), id);
  encode(*queue, read_rerank_request(body, queue->embedder(), id), responder);
}

void Routes::encode(EmbedQueue& queue, EncoderRequest request,
                    const std::shared_ptr<Responder>& responder) {
  check_device(queue.embedder().lost_device());
  log_.detail(
      fmt::format("encoding {} texts of {} tokens in all", request.texts.size(), request.tokens));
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

void Routes::tokenize(const Field& body, const std::shared_ptr<Responder>& responder) {
  const Tokenizer& tokenizer = *model_named(body["model"].text_or("")).tokenizer;
  const std::string text = body[body["prompt"] ? "prompt" : "content"].text();
  const std::vector<Token> tokens =
      body["parse_special"].flag() ? tokenizer.encode({text}) : tokenizer.encode_plain(text);
  responder->send({.body = fmt::format(R"({{"tokens":[{}],"count":{}}})", fmt::join(tokens, ","),
                                       tokens.size())});
}

}  // namespace tensai
