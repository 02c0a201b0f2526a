// Reads the bodies of the requests that an encoder answers.
#pragma once

#include "host/inference/embed/embedder.hpp"
#include "host/server/http/fields.hpp"
#include "host/server/http/http.hpp"

namespace tensai {

struct EncoderRequest {
  std::vector<EmbedText> texts;
  size_t tokens = 0;          // of them all
  size_t response_bytes = 0;  // about the most that the vectors and their JSON take
  std::function<HttpResponse(std::vector<Embedding>)> write;  // takes a vector for each text
};

// `model` is the name for the response.
EncoderRequest read_embeddings_request(const Field& body, const Embedder& embedder,
                                       const std::string& model, bool takes_token_ids);
EncoderRequest read_rerank_request(const Field& body, const Embedder& ranker,
                                   const std::string& model);

// Of /api/embed, and of the older /api/embeddings. Either may have no text.
struct OllamaReply;
EncoderRequest read_ollama_embed(const Field& body, const Embedder& embedder,
                                 const OllamaReply& reply);
EncoderRequest read_ollama_embeddings(const Field& body, const Embedder& embedder);

}  // namespace tensai
