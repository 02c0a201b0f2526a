// What the writers of replies share. For this folder's sources only, as json.hpp is.
#pragma once

#include <algorithm>

#include "host/server/completion/completion.hpp"
#include "host/server/http/json.hpp"

namespace tensai {

// JSON has no infinity, and OpenAI gives this for a token without a chance.
inline float finite(const Logprob& logprob) { return std::max(logprob.value, -9999.0F); }

// A token of a chat's reply, with its alternatives.
inline Json logprobs_json(const Logprobs& position, const Tokenizer& tokenizer) {
  const auto entry_of = [&](const Logprob& logprob) {
    const std::string_view piece = tokenizer.piece(logprob.token);
    return Json{{"token", piece},
                {"logprob", finite(logprob)},
                {"bytes", std::vector<uint8_t>(piece.begin(), piece.end())}};
  };
  Json entry = entry_of(position.chosen);
  Json& top = entry["top_logprobs"] = Json::array();
  for (const Logprob& other : position.top) top.push_back(entry_of(other));
  return entry;
}

// About the most that a delta takes until it is sent: as it is, as a tree of JSON values, and as
// text.
inline size_t bytes_to_gather(const Delta& delta) {
  constexpr size_t kBytesForLogprob = 1024;
  size_t bytes = 0;
  for (const ReplyEvent& event : delta.events) bytes += 2 * sizeof event + 4 * event.text.size();
  for (const Logprobs& position : delta.logprobs)
    bytes += kBytesForLogprob * (1 + position.top.size());
  return bytes;
}

}  // namespace tensai
