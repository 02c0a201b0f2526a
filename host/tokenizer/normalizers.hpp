// The steps that rewrite a text before it is split. Each takes and gives valid UTF-8.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "host/tokenizer/pattern.hpp"
#include "host/tokenizer/unicode.hpp"

namespace tensai::tokenizer {

// Unicode's longest expansion is 11 times. More means that a file's rules feed on each other.
inline constexpr size_t kMaxGrowth = 64;

using Normalizer = std::function<std::string(std::string_view)>;

Normalizer normal_form(unicode::Form form);
Normalizer replace(Pattern pattern, std::string replacement);
// Leaves an empty text empty.
Normalizer prepend(std::string prefix);

struct BertOptions {
  bool clean = true;
  bool space_ideographs = true;
  bool strip_accents = true;
  bool lowercase = true;
};

std::vector<Normalizer> bert_normalizers(BertOptions options);
// SentencePiece's `precompiled_charsmap`.
Normalizer character_map(std::string_view bytes);

}  // namespace tensai::tokenizer
