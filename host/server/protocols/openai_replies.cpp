#include "host/server/protocols/openai_replies.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "host/server/http/api_error.hpp"
#include "host/server/http/json.hpp"
#include "host/server/protocols/base64.hpp"

namespace tensai {
namespace {

Json to_json(const ModelDescription& model, int64_t created) {
  Json json{{"id", model.id},
            {"object", "model"},
            {"created", created},
            {"owned_by", "tensai"},
            {"kind", model.kind},
            {"capabilities", model.capabilities},
            {"loaded", model.state.has_value()}};
  if (model.state) {
    json.update({{"max_model_len", model.state->context},
                 {"precision", model.state->precision},
                 {"weight_type", model.state->weight_type}});
  }
  return json;
}

Json usage_of(size_t tokens) { return {{"prompt_tokens", tokens}, {"total_tokens", tokens}}; }

std::string vector_in_base64(const Embedding& vector) {
  static_assert(std::endian::native == std::endian::little);
  return to_base64(std::as_bytes(std::span(vector)));
}

}  // namespace

HttpResponse model_response(const ModelDescription& model, int64_t created) {
  return {.body = dump(to_json(model, created))};
}

HttpResponse model_list_response(std::span<const ModelDescription> models, int64_t created) {
  Json data = Json::array();
  for (const ModelDescription& model : models) data.push_back(to_json(model, created));
  return {.body = dump({{"object", "list"}, {"data", data}})};
}

// llama.cpp's clients read the first key, and vLLM's the second.
HttpResponse detokenized_response(std::span<const Token> tokens, const Tokenizer& tokenizer) {
  TextDecoder decoder(tokenizer);
  std::string text;
  for (const Token token : tokens) {
    if (std::cmp_greater_equal(token, tokenizer.size())) {
      refuse({.param = "tokens"}, "tokens: {} is outside the vocabulary of {}", token,
             tokenizer.size());
    }
    text += decoder.push(token);
  }
  text += decoder.finish();
  return {.body = dump({{"content", text}, {"prompt", text}})};
}

// Without the JSON library, which would widen each float to twice the digits.
HttpResponse embeddings_response(std::span<const Embedding> vectors, std::string_view model,
                                 size_t tokens, bool base64) {
  std::string body = R"({"object":"list","data":[)";
  for (size_t index = 0; index < vectors.size(); ++index) {
    body += fmt::format(R"({}{{"object":"embedding","index":{},"embedding":{}}})",
                        index == 0 ? "" : ",", index,
                        base64 ? '"' + vector_in_base64(vectors[index]) + '"'
                               : fmt::format("[{}]", fmt::join(vectors[index], ",")));
  }
  body += fmt::format(R"(],"model":{},"usage":{}}})", dump(model), dump(usage_of(tokens)));
  return {.body = std::move(body)};
}

HttpResponse ranking_response(std::span<const Embedding> scores, size_t count,
                              std::span<const std::string> documents, std::string_view model,
                              size_t tokens) {
  std::vector<size_t> order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](size_t index) { return std::pair(-scores[index][0], index); });
  Json results = Json::array();
  for (const size_t index : std::span(order).first(std::min(count, order.size()))) {
    const double logit = scores[index][0];
    results.push_back(
        {{"index", index}, {"relevance_score", 1 / (1 + std::exp(-logit))}, {"logit", logit}});
    if (!documents.empty()) results.back()["document"] = {{"text", documents[index]}};
  }
  return {.body = dump({{"object", "list"},
                        {"model", model},
                        {"results", std::move(results)},
                        {"usage", usage_of(tokens)}})};
}

}  // namespace tensai
