#include <charconv>

#include "host/server/protocols/openai_replies.hpp"
#include "host/server/protocols/responses_api.hpp"
#include "host/server/service/call.hpp"

namespace tensai {
namespace {

constexpr std::string_view kOneModel = "/v1/models/";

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

void list_models(const Call& call) {
  std::vector<ModelDescription> models;
  for (const ServedModel& served : call.site.library.list())
    models.push_back(call.site.describe(served));
  // Clients that take the first model must find one.
  if (const auto missing = models.empty() ? call.site.library.missing_default("") : std::nullopt) {
    models.push_back({*missing, "generation", {"completion"}});
  }
  call.responder->send(model_list_response(models, call.site.started));
}

void show_model(const Call& call) {
  const ServedModel served =
      call.site.library.find(unescaped(call.path.substr(kOneModel.size())), {});
  call.responder->send(model_response(call.site.describe(served), call.site.started));
}

template <Completion (*read)(const Field&, const RequestDefaults&)>
void complete(const ModelCall& call) {
  const Completion completion = read(call.body, call.defaults());
  WriterOptions writer{.model = call.served.id,
                       .chat = completion.chat.has_value(),
                       .repeats_content = call.path == "/infill",
                       .logprobs = completion.reply.top_logprobs.has_value(),
                       .stream = call.body["stream"].flag(),
                       .stream_usage = call.body["stream_options"]["include_usage"].flag(),
                       .custom_tools = completion.custom_tools};
  call.completer().start(
      completion, call.requester(),
      make_completion_writer(std::move(writer), call.service.tokenizer(), call.responder));
}

void respond(const ModelCall& call) {
  const ResponsesRequest request = read_responses_request(call.body, call.defaults());
  call.completer().start(request.completion, call.requester(),
                         make_responses_writer(request, call.served.id, call.responder));
}

void count_response_tokens(const ModelCall& call) {
  const size_t count = call.completer().count_tokens(
      read_responses_request(call.body, call.defaults()).completion, call.owner);
  call.responder->send(
      {.body = fmt::format(R"({{"object":"response.input_tokens","input_tokens":{}}})", count)});
}

void embed_texts(const ModelCall& call) {
  call.encode(read_embeddings_request(call.body, call.embedder(), call.served.id,
                                      call.site.options.embeds_token_ids));
}

void rerank(const ModelCall& call) {
  call.encode(read_rerank_request(call.body, call.embedder(), call.served.id));
}

}  // namespace

std::span<const Route> openai_routes() {
  static constexpr Route kRoutes[] = {
      {"GET", "/v1/models", list_models},
      {"GET", kOneModel, show_model},
      {"POST", "/v1/chat/completions", by_model<Role::generation, complete<read_chat_completion>>},
      {"POST", "/v1/completions", by_model<Role::generation, complete<read_text_completion>>},
      {"POST", "/infill", by_model<Role::generation, complete<read_infill>>},
      {"POST", "/v1/responses", by_model<Role::generation, respond>},
      {"POST", "/v1/responses/input_tokens", by_model<Role::generation, count_response_tokens>},
      {"POST", "/v1/embeddings", by_model<Role::embedding, embed_texts>},
      {"POST", "/v1/rerank", by_model<Role::rerank, rerank>},
      {"POST", "/v2/rerank", by_model<Role::rerank, rerank>},
  };
  return kRoutes;
}

}  // namespace tensai
