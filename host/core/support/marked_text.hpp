#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace tensai {

struct ByteRange {
  size_t begin = 0;
  size_t end = 0;

  bool operator==(const ByteRange&) const = default;
};

// A prompt that remembers which of its bytes came from a request. Those never form control tokens.
struct MarkedText {
  std::string text;
  std::vector<ByteRange> plain;  // ascending and disjoint
};

}  // namespace tensai
