// Reads the bodies of OpenAI's API. Unknown keys are ignored.
#pragma once

#include "host/generate/dialogue.hpp"
#include "host/serve/completion.hpp"
#include "host/serve/fields.hpp"

namespace tensai {

// For what a request leaves unsaid.
struct RequestDefaults {
  ReplyOptions reply;
  ChatOptions chat;
};

Completion read_chat_completion(const Field& body, const RequestDefaults& defaults);
Completion read_text_completion(const Field& body, const RequestDefaults& defaults);

// A string, a list of token ids, or a list of up to `most` of either.
std::vector<TextOrTokens> read_inputs(const Field& field, size_t most);

}  // namespace tensai
