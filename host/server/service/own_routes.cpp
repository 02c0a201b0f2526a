#include <fmt/format.h>

#include "host/server/protocols/openai_replies.hpp"
#include "host/server/protocols/systemone.hpp"
#include "host/server/service/call.hpp"
#include "host/server/service/metrics.hpp"

namespace tensai {
namespace {

void answer_questions(const ModelCall& call) {
  SystemOneRequest request = read_systemone(call.body, false);
  call.completer().ask(
      {call.defaults().chat.system, request.state.value_or(""), std::move(request.wordings)},
      call.requester(), std::bind_front(systemone_json, std::move(request.questions)),
      call.responder);
}

// Clients may name a model of the service that they were written for.
void systemone(const Call& call) {
  const Field model = call.body["model"];
  const std::string name = model.value().is_text() ? model.text() : "";
  call.with_model(call.site.library.knows(name) ? name : "", Role::generation, answer_questions);
}

void tokenize(const ModelCall& call) {
  const Field& body = call.body;
  const Tokenizer& tokenizer = call.service.tokenizer();
  const std::string text = body[body["prompt"] ? "prompt" : "content"].text();
  const std::vector<Token> tokens =
      body["parse_special"].flag() ? tokenizer.encode({text}) : tokenizer.encode_plain(text);
  call.responder->send({.body = fmt::format(R"({{"tokens":[{}],"count":{}}})",
                                            fmt::join(tokens, ","), tokens.size())});
}

void detokenize(const ModelCall& call) {
  call.responder->send(
      detokenized_response(call.body["tokens"].tokens(), call.service.tokenizer()));
}

template <void (*answer)(const ModelCall&)>
void by_any_model(const Call& call) {
  call.with_model(call.body["model"].text_or(""), std::nullopt, answer);
}

void report_metrics(const Call& call) {
  const Site& site = call.site;
  const MemoryBudget& ledger = site.options.library.model.runtime->memory();
  call.responder->send(metrics_response({site.requests, site.refusals, site.embedded_tokens,
                                         ledger.used(), ledger.total(), site.pool.stats()}));
}

}  // namespace

std::span<const Route> own_routes() {
  static constexpr Route kRoutes[] = {
      {"POST", "/v1/systemone", systemone},
      {"POST", "/tokenize", by_any_model<tokenize>},
      {"POST", "/detokenize", by_any_model<detokenize>},
      {"GET", "/metrics", report_metrics},
  };
  return kRoutes;
}

}  // namespace tensai
