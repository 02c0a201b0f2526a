#pragma once

#include <vector>

#include "host/text/tokenizer/vocabulary.hpp"

namespace tensai::tokenizer {

// The tokens whose spelling says that they end a text, a turn or a tool call. A published GGUF
// declares only one end token, and leaves the reader to find the others.
std::vector<Token> spelled_end_tokens(const Vocabulary& vocabulary);

}  // namespace tensai::tokenizer
