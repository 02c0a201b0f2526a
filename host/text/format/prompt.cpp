#include "host/text/format/prompt.hpp"

#include "host/text/tokenizer/tokenizer.hpp"
#include "host/text/tokenizer/unicode.hpp"

namespace tensai {
namespace {

MarkedText start_of(const MarkedText& whole, size_t size) {
  while (unicode::is_continuation(whole.text[size])) --size;
  MarkedText start{whole.text.substr(0, size)};
  for (const ByteRange& range : whole.plain) {
    if (range.begin < size) start.plain.push_back({range.begin, std::min(range.end, size)});
  }
  return start;
}

}  // namespace

void refuse_hopeless_prompt(const MarkedText& prompt, const Tokenizer& tokenizer, size_t context) {
  // A cut changes only the last few tokens before it, which this margin far exceeds.
  const size_t too_many = context + context / 8 + 1024;
  for (size_t size = 8 * too_many; size < prompt.text.size() / 4; size *= 4) {
    if (tokenizer.encode(start_of(prompt, size)).size() >= too_many) throw HopelessPrompt(context);
  }
}

}  // namespace tensai
