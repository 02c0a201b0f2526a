// Writes the responses of OpenAI's API.
#pragma once

#include <span>

#include "host/inference/embed/embedder.hpp"
#include "host/server/completion/completion.hpp"
#include "host/server/http/http.hpp"
#include "host/server/protocols/model_description.hpp"

namespace tensai {

struct WriterOptions {
  std::string model;
  bool chat = true;
  bool repeats_content = false;  // of the one choice at the top, where llama.cpp's clients look
  bool logprobs = false;
  bool stream = false;
  bool stream_usage = false;
  std::set<std::string> custom_tools;
};

std::shared_ptr<CompletionListener> make_completion_writer(WriterOptions options,
                                                           const Tokenizer& tokenizer,
                                                           std::shared_ptr<Responder> responder);

HttpResponse model_response(const ModelDescription& model, int64_t created);
HttpResponse model_list_response(std::span<const ModelDescription> models, int64_t created);

// Fails for a token outside the vocabulary.
HttpResponse detokenized_response(std::span<const Token> tokens, const Tokenizer& tokenizer);

HttpResponse embeddings_response(std::span<const Embedding> vectors, std::string_view model,
                                 size_t tokens, bool base64);

// The best `count`, the best first. `documents` is empty if they are not to be returned.
HttpResponse ranking_response(std::span<const Embedding> scores, size_t count,
                              std::span<const std::string> documents, std::string_view model,
                              size_t tokens);

}  // namespace tensai
