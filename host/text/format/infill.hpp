#pragma once

#include "host/core/support/marked_text.hpp"
#include "host/text/tokenizer/tokenizer.hpp"

namespace tensai {

// The prompt after which a model writes what stands between two texts. Fails if its vocabulary has
// no markers for that.
MarkedText infill_prompt(std::string_view prefix, std::string_view suffix,
                         const Tokenizer& tokenizer);

}  // namespace tensai
