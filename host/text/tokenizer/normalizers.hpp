// The steps that rewrite a text before it is split. Each takes and gives valid UTF-8.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "host/text/tokenizer/pattern.hpp"
#include "host/text/tokenizer/unicode.hpp"

namespace tensai::tokenizer {

using Normalizer = std::function<std::string(std::string_view)>;

// Fails if a text of `before` bytes has grown more than any honest rules make it.
void check_growth(size_t before, size_t after);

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
std::string charsmap_from_base64(std::string_view text);

}  // namespace tensai::tokenizer
