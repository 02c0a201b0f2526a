#pragma once

#include "host/text/format/prompt.hpp"
#include "host/text/tokenizer/tokenizer.hpp"

namespace tensai {

// Leads a chat's prompt past any reasoning and into an answer that starts with `start`, which is
// plain text and may be empty. The result is text to continue.
Prompt with_answer_started(Prompt prompt, std::string_view start, const Tokenizer& tokenizer);

}  // namespace tensai
