#include "host/text/format/answer_start.hpp"

#include "host/text/format/reasoning.hpp"

namespace tensai {

Prompt with_answer_started(Prompt prompt, std::string_view start, const Tokenizer& tokenizer) {
  MarkedText& marked = prompt.marked;
  const size_t before = marked.text.size();
  marked.text += ReasoningSplitter(prompt, tokenizer).empty_preamble();
  if (!start.empty()) {
    marked.plain.push_back({marked.text.size(), marked.text.size() + start.size()});
    marked.text += start;
  }
  if (marked.text.size() != before) prompt.tokens = tokenizer.encode(marked);
  prompt.raw = true;
  return prompt;
}

}  // namespace tensai
