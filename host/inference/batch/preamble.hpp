#pragma once

#include "host/text/format/chat_format.hpp"

namespace tensai {

// For `Sharing::preamble`: how many tokens at the start of a request's prompt follow from its
// system messages and tools alone. `prompt` is what `format` made of the request. It may be 0 where
// that is too few to be kept on disk.
size_t preamble_tokens(const ChatRequest& request, const Prompt& prompt, const ChatFormat& format,
                       const Tokenizer& tokenizer);

}  // namespace tensai
