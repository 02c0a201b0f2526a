#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "host/core/checkpoint/checkpoint.hpp"
#include "host/core/support/token.hpp"

namespace tensai {

// A text's tokens in equal chunks, each of which is read with no memory of the others.
struct Chunks {
  std::vector<Token> tokens;
  size_t length = 0;
  bool start_with_bos = false;  // in place of each one's first token

  size_t count() const { return tokens.size() / length; }
  std::span<const Token> operator[](size_t index) const {
    return std::span(tokens).subspan(index * length, length);
  }
};

struct ChunkOptions {
  size_t length;
  size_t most = SIZE_MAX;
};

// The tokens after the last whole chunk are left out. Fails if there is no whole chunk.
Chunks cut_into_chunks(const Checkpoint& checkpoint, std::string_view text,
                       const ChunkOptions& options);

}  // namespace tensai
