#include "host/inference/batch/preamble.hpp"

#include <ranges>

#include "host/inference/batch/prefix_cache.hpp"
#include "host/text/chat/conversation.hpp"

namespace tensai {

// Templates put instructions and tools wherever they like, so this asks the template: the preamble
// is what the prompt has in common with two conversations that go on otherwise.
size_t preamble_tokens(const ChatRequest& request, const Prompt& prompt, const ChatFormat& format,
                       const Tokenizer& tokenizer) {
  if (prompt.tokens.size() < kLeastStoredTokens) return 0;
  const Conversation& whole = request.conversation();
  const auto instructions = whole.messages | std::views::take_while(is_instruction);
  size_t length = prompt.tokens.size();
  try {
    for (const char* question : {"A", "1"}) {
      Conversation other{std::ranges::to<std::vector>(instructions), whole.tools, whole.variables};
      const ChatRequest turn(std::vector{ChatMessage{"user", question}});
      other.messages.push_back(turn.conversation().messages.front());
      const Prompt probe = format.prompt(ChatRequest(std::move(other)), tokenizer);
      length = std::min(length, common_length(prompt.tokens, probe.tokens));
      if (length < kLeastStoredTokens) return 0;
    }
  } catch (const Error&) {
    return 0;  // the template takes no such conversation
  }
  return length;
}

}  // namespace tensai
