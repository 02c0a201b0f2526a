// The steps that cut a text into words. No token spans two words.
#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "host/text/tokenizer/pattern.hpp"

namespace tensai::tokenizer {

// SentencePiece's sign for a space.
inline constexpr std::string_view kSpaceSign = "▁";

// Valid UTF-8 and not empty. It lives only during the call that it is passed to.
struct Word {
  std::string_view text;
  bool starts_input = false;
};

using WordSink = std::function<void(Word)>;
using PreTokenizer = std::function<void(Word, const WordSink&)>;

// What becomes of a pattern's matches.
enum class Matches { removed, isolated, joined_to_previous, joined_to_next, contiguous };

struct SplitOptions {
  Matches matches = Matches::isolated;
  bool invert = false;
};

PreTokenizer split(Pattern pattern, SplitOptions options = {});
PreTokenizer split_as_gpt2();
PreTokenizer split_at_white_space();
PreTokenizer split_at_punctuation();

// Which words get a prefix, unless they start with it.
enum class Prefix { always, first, never };

// Parses Hugging Face's `prepend_scheme`.
Prefix prefix_scheme(std::string_view name);
PreTokenizer add_prefix(std::string_view prefix, Prefix scheme);

struct MetaspaceOptions {
  Prefix prefix = Prefix::always;
  bool split = true;
};

// Writes spaces as kSpaceSign.
std::vector<PreTokenizer> metaspace(MetaspaceOptions options);

}  // namespace tensai::tokenizer
