// Reads the bodies of Ollama's API.
#pragma once

#include "host/server/protocols/keep_alive.hpp"
#include "host/server/protocols/openai_requests.hpp"

namespace tensai {

// Of /api/chat and /api/generate. Neither may be an empty request.
Completion read_ollama_chat(const Field& body, const RequestDefaults& defaults);
Completion read_ollama_generate(const Field& body, const RequestDefaults& defaults);

// From `model`, or from `name`, which older clients send.
std::string read_model_name(const Field& body);
std::optional<KeepAlive> read_keep_alive(const Field& body);

// Those that Ollama's clients count on when they send none.
inline SamplingOptions ollama_sampling() {
  return {.temperature = 0.8F, .top_p = 0.9F, .top_k = 40};
}

}  // namespace tensai
