// A chat as JSON, whose `messages` are those of an OpenAI chat-completions request.
#pragma once

#include "host/inference/generate/dialogue.hpp"

namespace tensai::cli {

struct SavedChat {
  std::string model;
  ChatOptions options;
  std::vector<ChatTurn> turns;
  bool is_foreign = false;  // read from JSON that has `messages`, but that /save did not write
};

std::string write_saved_chat(const SavedChat& chat);
// Errors, and the pictures' origins, name `origin`.
SavedChat read_saved_chat(std::string_view json, const std::string& origin);

}  // namespace tensai::cli
