#include "host/text/format/infill.hpp"

#include <functional>

#include "host/core/support/fail.hpp"
#include "host/text/spellings/spellings.hpp"

namespace tensai {

MarkedText infill_prompt(std::string_view prefix, std::string_view suffix,
                         const Tokenizer& tokenizer) {
  const auto is_token = std::bind_front(&Tokenizer::is_one_token, tokenizer);
  for (const Spellings::Infill& markers : known_spellings().infill) {
    if (!is_token(markers.prefix) || !is_token(markers.suffix) || !is_token(markers.middle))
      continue;
    MarkedText prompt;
    for (const auto& [marker, part] :
         {std::pair(markers.prefix, prefix), {markers.suffix, suffix}}) {
      const size_t start = (prompt.text += marker).size();
      prompt.text += part;
      if (!part.empty()) prompt.plain.push_back({start, prompt.text.size()});
    }
    prompt.text += markers.middle;
    return prompt;
  }
  fail("suffix: this model has no tokens for filling in the middle");
}

}  // namespace tensai
