// Reads the bodies of OpenAI's API. A key that no known server has is ignored.
#pragma once

#include "host/inference/generate/dialogue.hpp"
#include "host/server/completion/completion.hpp"
#include "host/server/http/fields.hpp"

namespace tensai {

// For what a request leaves unsaid.
struct RequestDefaults {
  ReplyOptions reply;
  ChatOptions chat;
  bool takes_pictures = false;  // whether the model does
  bool has_template = true;
};

Completion read_chat_completion(const Field& body, const RequestDefaults& defaults);
Completion read_text_completion(const Field& body, const RequestDefaults& defaults);
// Of llama.cpp's /infill.
Completion read_infill(const Field& body, const RequestDefaults& defaults);

// The parts that the other protocols share.

inline constexpr size_t kMostTools = 1024;

// With the sampling settings, and the limit and the stop strings under these keys.
Completion read_reply_fields(const Field& body, ReplyOptions reply,
                             std::initializer_list<const char*> limit_keys, const char* stop_key);
// Of a chat's `logprobs` and `top_logprobs`.
std::optional<size_t> read_top_logprobs(const Field& body);
// `details` has the `schema` and `strict`, if the type calls for them. llama.cpp's `grammar` or
// `json_schema` in the body may stand in for the format.
std::optional<Grammar> read_format(const Field& body, const Field& format, const Field& details);

// A string, a list of token ids, or a list of up to `most` of either.
std::vector<TextOrTokens> read_inputs(const Field& field, size_t most);

}  // namespace tensai
