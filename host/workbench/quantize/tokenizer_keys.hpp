#pragma once

#include "host/core/checkpoint/checkpoint.hpp"
#include "host/workbench/quantize/gguf_writer.hpp"

namespace tensai {

// What a family says of its tokenizer beyond the files.
struct TokenizerNotes {
  SplitRule own_split;
  std::string model;  // for SentencePiece's BPE: a kind that is stated with its merges
  std::vector<std::string> visible_tokens;  // special ones that are not to be marked as control
};

// States a folder's tokenizer in the `tokenizer.ggml` keys, with unused tokens up to `rows`. Fails
// if those keys have no way to say what it does.
void add_tokenizer(const Checkpoint& folder, const TokenizerNotes& notes, size_t rows,
                   GgufMetadata& metadata);

// Fails unless both give the same tokens for a varied text.
void check_tokenizer(const Checkpoint& folder, const Checkpoint& gguf);

}  // namespace tensai
