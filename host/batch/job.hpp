#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "host/generate/generate.hpp"

namespace tensai {

// One reply to compute. Its functions are called on the thread that steps the batch, and it ends
// with `on_done` or `on_error`.
struct Job {
  std::vector<Token> prompt;
  // Where later prompts are likely to branch off, so that windowed and recurrent state is kept.
  std::vector<size_t> boundaries;
  Reply reply;

  // Asked before each step, also while the job waits.
  std::function<bool()> wants_stop = [] { return false; };
  // After each token, with the text that it made certain.
  std::function<void(const Reply&, const ReplyText&)> on_token = [](const Reply&,
                                                                    const ReplyText&) {};
  std::function<void(Generated)> on_done;
  std::function<void(std::string_view)> on_error;
};

}  // namespace tensai
