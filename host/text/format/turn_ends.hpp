#pragma once

#include <functional>
#include <vector>

#include "host/text/chat/chat_request.hpp"
#include "host/text/tokenizer/tokenizer.hpp"

namespace tensai {

using RenderChat = std::function<MarkedText(const ChatRequest&)>;

// The control tokens with which a chat template ends the model's turn, after an answer and after
// tool calls. They are found by rendering made-up dialogues; one that it rejects gives none.
std::vector<Token> find_turn_ends(const RenderChat& render, const Tokenizer& tokenizer);

}  // namespace tensai
