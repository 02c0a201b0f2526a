#include "host/workbench/evaluate/chunks.hpp"

#include "host/core/support/fail.hpp"
#include "host/text/tokenizer/tokenizer.hpp"

namespace tensai {

Chunks cut_into_chunks(const Checkpoint& checkpoint, std::string_view text,
                       const ChunkOptions& options) {
  const Tokenizer tokenizer = Tokenizer::load(checkpoint);
  const std::vector<Token> opening = tokenizer.encode_raw_prompt("");
  Chunks chunks{.tokens = tokenizer.encode_plain(text),
                .length = options.length,
                .start_with_bos = !opening.empty()};
  chunks.tokens.insert(chunks.tokens.begin(), opening.begin(), opening.end());
  if (chunks.count() == 0) {
    fail("the text has {} tokens, less than one chunk of {}: give a longer one or lower -ctx",
         chunks.tokens.size(), chunks.length);
  }
  chunks.tokens.resize(std::min(chunks.count(), options.most) * chunks.length);
  for (size_t index = 0; chunks.start_with_bos && index < chunks.count(); ++index) {
    chunks.tokens[index * chunks.length] = opening.front();
  }
  return chunks;
}

}  // namespace tensai
