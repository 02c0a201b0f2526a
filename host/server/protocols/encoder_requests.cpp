#include "host/server/protocols/encoder_requests.hpp"

#include <fmt/format.h>

#include "host/server/http/api_error.hpp"
#include "host/server/protocols/ollama_replies.hpp"
#include "host/server/protocols/openai_replies.hpp"
#include "host/server/protocols/openai_requests.hpp"

namespace tensai {
namespace {

constexpr size_t kMostTexts = 16384;
// Each document has a copy of the query, so the body's size is no bound.
constexpr size_t kMostTokens = size_t{1} << 24;

void add(EncoderRequest& request, EmbedText text, const Field& list) {
  request.tokens += text.tokens.size();
  if (request.tokens > kMostTokens) {
    refuse({.param = list.path()}, "{}: expected at most {} tokens in all: send several requests",
           list.path(), kMostTokens);
  }
  request.texts.push_back(std::move(text));
}

size_t response_bytes(const EncoderRequest& request, const Embedder& embedder) {
  constexpr size_t kBytesForValue = 20;
  return request.texts.size() * embedder.width() * kBytesForValue;
}

size_t read_width(const Field& body, const Embedder& embedder, int64_t least) {
  const Field asked = body["dimensions"];
  const size_t width = asked ? asked.integer(least, static_cast<int64_t>(embedder.width())) : 0;
  return width == 0 ? embedder.width() : width;
}

std::vector<Embedding> narrowed(std::vector<Embedding> vectors, size_t width) {
  for (Embedding& vector : vectors) {
    if (vector.size() == width) continue;
    vector.resize(width);
    normalize(vector);
  }
  return vectors;
}

}  // namespace

EncoderRequest read_embeddings_request(const Field& body, const Embedder& embedder,
                                       const std::string& model, bool takes_token_ids) {
  const Field format = body["encoding_format"];
  const bool base64 = format && format.text() == "base64";
  if (format && !base64 && format.text() != "float") format.reject("float or base64");
  const size_t width = read_width(body, embedder, 1);

  EncoderRequest request;
  const Field input = body["input"];
  for (TextOrTokens& item : read_inputs(input, kMostTexts)) {
    const std::string origin = fmt::format("input[{}]", request.texts.size());
    if (const auto* text = std::get_if<std::string>(&item)) {
      add(request, embedder.tokenize(*text, origin), input);
      continue;
    }
    if (!takes_token_ids) {
      refuse({.param = "input"},
             "input: token ids are usually another tokenizer's, so send text (in LangChain, "
             "check_embedding_ctx_length=False), or serve with -embed-ids");
    }
    auto& ids = std::get<std::vector<Token>>(item);
    embedder.check(ids, origin);
    add(request, {std::move(ids)}, input);
  }
  request.response_bytes = response_bytes(request, embedder);
  request.write = [width, base64, model, tokens = request.tokens](std::vector<Embedding> vectors) {
    return embeddings_response(narrowed(std::move(vectors), width), model, tokens, base64);
  };
  return request;
}

EncoderRequest read_ollama_embed(const Field& body, const Embedder& embedder,
                                 const OllamaReply& reply) {
  const size_t width = read_width(body, embedder, 0);
  const bool cuts = body["truncate"].flag(true);
  EncoderRequest request;
  if (const Field input = body["input"]; input.value().truthy()) {
    for (const Field& item : input.one_or_more(kMostTexts)) {
      add(request, embedder.tokenize(item.text(), item.path(), cuts), input);
    }
  }
  request.response_bytes = response_bytes(request, embedder);
  request.write = [width, reply, tokens = request.tokens](std::vector<Embedding> vectors) {
    return ollama_embed_response(reply, narrowed(std::move(vectors), width), tokens);
  };
  return request;
}

EncoderRequest read_ollama_embeddings(const Field& body, const Embedder& embedder) {
  EncoderRequest request;
  if (const Field prompt = body["prompt"]; prompt.value().truthy()) {
    add(request, embedder.tokenize(prompt.text(), prompt.path()), prompt);
  }
  request.write = [](std::vector<Embedding> vectors) {
    vectors.resize(1);
    return HttpResponse{.body = fmt::format(R"({{"embedding":[{}]}})", fmt::join(vectors[0], ","))};
  };
  return request;
}

EncoderRequest read_rerank_request(const Field& body, const Embedder& ranker,
                                   const std::string& model) {
  const size_t count = body["top_n"] ? body["top_n"].integer(1, INT32_MAX) : SIZE_MAX;
  const bool returns_documents = body["return_documents"].flag();
  const EmbedText query = ranker.tokenize(body["query"].text(), "query");
  const Field list = body["documents"];
  if (!list) list.reject("a list");

  EncoderRequest request;
  std::vector<std::string> documents;
  for (const Field& item : list.items(kMostTexts)) {
    std::string text = (item.value().is_dict() ? item["text"] : item).text();
    add(request, ranker.tokenize_pair(query, text, item.path() + " with the query"), list);
    if (returns_documents) documents.push_back(std::move(text));
  }
  request.write = [count, documents = std::move(documents), model,
                   tokens = request.tokens](const std::vector<Embedding>& scores) {
    return ranking_response(scores, count, documents, model, tokens);
  };
  return request;
}

}  // namespace tensai
