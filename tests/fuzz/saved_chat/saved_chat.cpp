// A file for /load.
#include "cli/chat/saved_chat.hpp"

#include "tests/fuzz/target.hpp"

namespace tensai::fuzz {

std::vector<std::string> seeds() {
  return {R"({"format": "tensai-chat", "version": 1, "model": "m", "think": true, "messages": [
              {"role": "system", "content": "S"}, {"role": "user", "content": [
                {"type": "text", "text": "\u00e9"},
                {"type": "image_url", "image_url": {"url": "data:image/png;base64,iVBORw=="}}]},
              {"role": "assistant", "content": "A"}]})",
          R"({"messages": [{"role": "user", "content": "Q"}, {"role": "assistant", "content": null,
              "reasoning_content": "R", "tool_calls": [{"id": "c", "type": "function",
                "function": {"name": "f", "arguments": "{}"}}]},
              {"role": "tool", "tool_call_id": "c", "content": "T"}]})"};
}

void exercise(std::string_view input) {
  const cli::SavedChat chat = cli::read_saved_chat(input, "chat.json");
  for (const ChatTurn& turn : chat.turns)
    require(turn.at(0).role == "user", "a turn starts with the user");
  const std::string saved = cli::write_saved_chat(chat);
  std::string again;
  try {
    again = cli::write_saved_chat(cli::read_saved_chat(saved, "again.json"));
  } catch (const Error&) {
    require(false, "what was saved can be loaded");
  }
  require(again == saved, "saving loses nothing");
}

}  // namespace tensai::fuzz
