#pragma once

#include "host/checkpoint/checkpoint.hpp"
#include "host/quantize/gguf_writer.hpp"

namespace tensai {

// States a folder's tokenizer in the `tokenizer.ggml` keys, with unused tokens up to `rows`. Fails
// if those keys have no way to say what it does.
void add_tokenizer(const Checkpoint& folder, const SplitRule& own_split, size_t rows,
                   GgufMetadata& metadata);

// Fails unless both give the same tokens for a varied text.
void check_tokenizer(const Checkpoint& folder, const Checkpoint& gguf);

}  // namespace tensai
