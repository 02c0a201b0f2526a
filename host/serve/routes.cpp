#include "host/serve/routes.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "host/serve/api_error.hpp"
#include "host/serve/metrics.hpp"
#include "host/serve/page.hpp"
#include "host/support/fail.hpp"

namespace tensai {
namespace {

constexpr size_t kMostTextsToEmbed = 16384;

// Clients escape the slash in a model's id.
std::string with_slashes(std::string_view path) {
  std::string text(path);
  for (size_t at = 0; (at = text.find("%2F", at)) != std::string::npos;) text.replace(at, 3, "/");
  return text;
}

}  // namespace

Routes::Routes(RouteOptions options, Served served, Log log)
    : options_(std::move(options)), served_(std::move(served)), log_(std::move(log)) {
  if (served_.completer != nullptr) {
    models_.push_back({served_.completer_id, served_.completer->context(), true});
  }
  if (served_.embedder != nullptr) {
    models_.push_back({served_.embedder_id, served_.embedder->most_tokens()});
  }
}

Routes::Post Routes::find_post(std::string_view path) {
  if (path == "/v1/chat/completions") return &Routes::chat_completions;
  if (path == "/v1/completions") return &Routes::completions;
  if (path == "/v1/embeddings") return &Routes::embeddings;
  if (path == "/tokenize") return &Routes::tokenize;
  return nullptr;
}

std::optional<HttpResponse> Routes::get(std::string_view path) const {
  if (path == "/v1/models") return model_list_response(models_, started_);
  for (const ServedModel& model : models_) {
    if (with_slashes(path) == "/v1/models/" + model.id) return model_response(model, started_);
  }
  if (path != "/metrics") return std::nullopt;
  Metrics metrics{requests_, refusals_, embedded_tokens_};
  if (served_.completer != nullptr) {
    metrics.pool_bytes = served_.completer->pool_bytes();
    metrics.batch = served_.completer->stats();
  }
  return metrics_response(metrics);
}

std::optional<HttpResponse> Routes::screen(const HttpRequest& head, Headers& headers) {
  ++requests_;
  try {
    check_host(head, options_.access);
    check_origin(head, options_.access, headers);
    if (head.method == "OPTIONS") return HttpResponse{.content_type = "text/plain"};
    std::optional<HttpResponse> response = page_file(head.path);
    if (head.path == "/health") response = HttpResponse{.body = R"({"status":"ok"})"};
    if (!response) {
      check_key(head, options_.access);
      response = get(head.path);
    }
    if (!response && find_post(head.path) == nullptr) {
      refuse({404, "unknown_url"}, "there is nothing at {:.200}; the API's base URL ends in /v1",
             head.path);
    }
    if (response ? head.method != "GET" && head.method != "HEAD" : head.method != "POST") {
      headers["Allow"] = response ? "GET, HEAD" : "POST";
      refuse({405}, "{} takes {}, not {:.20}", head.path, headers["Allow"], head.method);
    }
    return response;
  } catch (const std::exception& error) {
    return refusal(head, error);
  }
}

void Routes::handle(const HttpRequest& request, std::shared_ptr<Responder> responder) {
  try {
    if (!responder->closed())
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
  return error_response(fault, error.what());
}

void Routes::check_model(const Field& body, const std::string& id) const {
  const std::string name = body["model"] ? body["model"].text() : "";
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

void Routes::complete(const Field& body, Completion (*read)(const Field&, const RequestDefaults&),
                      const std::shared_ptr<Responder>& responder) const {
  if (served_.completer == nullptr) {
    fail("{} is an encoder, which only embeds: use /v1/embeddings", served_.embedder_id);
  }
  check_model(body, served_.completer_id);
  const Completion completion = read(body, options_.defaults);
  WriterOptions writer{.model = served_.completer_id,
                       .chat = completion.chat.has_value(),
                       .logprobs = completion.reply.top_logprobs.has_value(),
                       .stream = body["stream"].flag(),
                       .stream_usage = body["stream_options"]["include_usage"].flag()};
  served_.completer->start(
      completion,
      make_completion_writer(std::move(writer), served_.completer->tokenizer(), responder));
}

void Routes::embeddings(const Field& body, const std::shared_ptr<Responder>& responder) {
  if (served_.embedder == nullptr) fail("no model embeds here: serve with -embed MODEL");
  check_model(body, served_.embedder_id);
  const Field format = body["encoding_format"];
  const bool base64 = format && format.text() == "base64";
  if (format && !base64 && format.text() != "float") format.reject("float or base64");
  size_t width = served_.embedder->width();
  if (const Field asked = body["dimensions"]) width = asked.integer(1, static_cast<int64_t>(width));

  std::vector<std::vector<Token>> texts = texts_to_embed(body["input"]);
  size_t tokens = 0;
  for (const std::vector<Token>& text : texts) tokens += text.size();
  log_.detail(fmt::format("embedding {} texts of {} tokens in all", texts.size(), tokens));
  const auto answer = [=, id = served_.embedder_id](std::vector<Embedding> vectors) {
    for (Embedding& vector : vectors) {
      if (vector.size() == width) continue;
      vector.resize(width);
      normalize(vector);
    }
    responder->send(embeddings_response(vectors, id, tokens, base64));
  };
  const bool accepted = served_.embed_queue->submit(
      {.texts = std::move(texts),
       .wants_stop = [responder] { return responder->closed(); },
       .on_done = answer,
       .on_error = [responder](auto message) { responder->send(error_response({500}, message)); }});
  if (!accepted) refuse_for_full_queue();
  embedded_tokens_ += tokens;
}

std::vector<std::vector<Token>> Routes::texts_to_embed(const Field& input) const {
  std::vector<std::vector<Token>> texts;
  for (TextOrTokens& item : read_inputs(input, kMostTextsToEmbed)) {
    const std::string origin = fmt::format("input[{}]", texts.size());
    if (const auto* text = std::get_if<std::string>(&item)) {
      texts.push_back(served_.embedder->tokenize(*text, origin));
      continue;
    }
    if (!options_.embeds_token_ids) {
      refuse({.param = "input"},
             "input: token ids are usually another tokenizer's, so send text (in LangChain, "
             "check_embedding_ctx_length=False), or serve with -embed-ids");
    }
    served_.embedder->check(texts.emplace_back(std::get<std::vector<Token>>(std::move(item))),
                            origin);
  }
  return texts;
}

void Routes::tokenize(const Field& body, const std::shared_ptr<Responder>& responder) {
  const bool embeds =
      served_.completer == nullptr ||
      (served_.embedder != nullptr && body["model"] && body["model"].text() == served_.embedder_id);
  check_model(body, embeds ? served_.embedder_id : served_.completer_id);
  const Tokenizer& tokenizer =
      embeds ? served_.embedder->tokenizer() : served_.completer->tokenizer();
  const std::string text = body[body["prompt"] ? "prompt" : "content"].text();
  const std::vector<Token> tokens =
      body["parse_special"].flag() ? tokenizer.encode({text}) : tokenizer.encode_plain(text);
  responder->send({.body = fmt::format(R"({{"tokens":[{}],"count":{}}})", fmt::join(tokens, ","),
                                       tokens.size())});
}

}  // namespace tensai
