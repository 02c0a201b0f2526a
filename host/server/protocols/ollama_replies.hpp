// Writes the responses of Ollama's API.
#pragma once

#include <span>

#include "host/inference/embed/embedder.hpp"
#include "host/inference/model/stopwatch.hpp"
#include "host/models/catalog/local_models.hpp"
#include "host/server/completion/completion.hpp"
#include "host/server/http/api_error.hpp"
#include "host/server/protocols/keep_alive.hpp"
#include "host/server/protocols/model_description.hpp"
#include "host/text/format/chat_format.hpp"

namespace tensai {

inline constexpr std::string_view kLatestTag = ":latest";

HttpResponse ollama_error_response(const Fault& fault, std::string_view message);
// Starts a stream of JSON objects, one on each line.
void begin_lines(Responder& responder);
// Sends the last line, or else the whole response.
void end_lines(Responder& responder, bool has_begun, HttpResponse last);

struct OllamaReply {
  std::string model;  // as the client spelt it
  bool chat = true;
  bool stream = true;
  Stopwatch watch;  // since the request came
  double load_seconds = 0;
};

std::shared_ptr<CompletionListener> make_ollama_writer(OllamaReply options,
                                                       const Tokenizer& tokenizer,
                                                       std::shared_ptr<Responder> responder);
// To a request that only loads or unloads a model, which is then the reason.
HttpResponse ollama_empty_response(const OllamaReply& reply, std::string_view reason);
HttpResponse ollama_embed_response(const OllamaReply& reply, std::span<const Embedding> vectors,
                                   size_t tokens);

struct OllamaModel {
  ModelDescription description;
  LocalModel files;
  size_t memory_bytes = 0;  // this and the next, if it is loaded
  KeepAlive time_left{};
};

HttpResponse tags_response(std::span<const OllamaModel> models);
HttpResponse ps_response(std::span<const OllamaModel> models);
HttpResponse show_response(const OllamaModel& model,
                           const std::optional<TemplateSource>& from_user);

// One line of a pull's stream.
std::string pull_line(const DownloadProgress& progress);

}  // namespace tensai
