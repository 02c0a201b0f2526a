// What a chat at a terminal does with /help and its like.
#pragma once

#include "cli/chat/open_chat.hpp"

namespace tensai::cli {

// Thrown by /bye.
struct Goodbye {};

// Returns false, and does nothing, for a message that is meant for the model.
bool run_slash_command(std::string_view message, OpenChat& chat, ChatScreen& screen);

// Each whole line that the start of a command may become.
std::vector<std::string> complete_slash_command(std::string_view start);

}  // namespace tensai::cli
