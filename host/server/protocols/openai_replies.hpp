// Writes the responses of OpenAI's API.
#pragma once

#include <span>

#include "host/inference/embed/embedder.hpp"
#include "host/server/completion/completion.hpp"
#include "host/server/http/http.hpp"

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

struct ServedModel {
  std::string id;
  size_t context = 0;
  std::string_view kind;
  std::string_view precision;    // as the flag that asks for it
  std::string_view weight_type;  // of most of its matrices' values
};

HttpResponse model_response(const ServedModel& model, int64_t created);
HttpResponse model_list_response(std::span<const ServedModel> models, int64_t created);

// Fails for a token outside the vocabulary.
HttpResponse detokenized_response(std::span<const Token> tokens, const Tokenizer& tokenizer);

HttpResponse embeddings_response(std::span<const Embedding> vectors, std::string_view model,
                                 size_t tokens, bool base64);

// The best `count`, the best first. `documents` is empty if they are not to be returned.
HttpResponse ranking_response(std::span<const Embedding> scores, size_t count,
                              std::span<const std::string> documents, std::string_view model,
                              size_t tokens);

}  // namespace tensai
