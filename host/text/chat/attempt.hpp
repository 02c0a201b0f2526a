#pragma once

#include <functional>
#include <optional>
#include <string>

#include "host/core/support/marked_text.hpp"
#include "host/text/chat/conversation.hpp"
#include "host/text/jinja/sandbox.hpp"

namespace tensai {

// Runs the template on a conversation, changing nothing in it.
using RenderFunction = std::function<MarkedText(const Conversation&)>;

struct Attempt {
  std::optional<MarkedText> prompt;
  std::string rejection;  // the error's message, if there is no prompt
};

// A template that passes a limit is not given another try: that error is thrown on.
inline Attempt attempt(const RenderFunction& render, const Conversation& conversation) {
  try {
    return {.prompt = render(conversation)};
  } catch (const jinja::LimitError&) {
    throw;
  } catch (const Error& error) {
    return {.rejection = error.what()};
  }
}

}  // namespace tensai
