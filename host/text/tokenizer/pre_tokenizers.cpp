#include "host/text/tokenizer/pre_tokenizers.hpp"

#include "host/core/support/fail.hpp"
#include "host/text/tokenizer/normalizers.hpp"

namespace tensai::tokenizer {
namespace {

bool joins(Matches matches, bool previous_matched, bool matched) {
  switch (matches) {
    case Matches::joined_to_previous:
      return matched && !previous_matched;
    case Matches::joined_to_next:
      return previous_matched && !matched;
    case Matches::contiguous:
      return matched == previous_matched;
    default:
      return false;
  }
}

}  // namespace

PreTokenizer split(Pattern pattern, SplitOptions options) {
  return [pattern = std::move(pattern), options](Word word, const WordSink& sink) {
    std::string_view held = word.text.substr(0, 0);
    bool previous_matched = false;
    const auto release = [&] {
      if (held.empty() || (previous_matched && options.matches == Matches::removed)) return;
      sink({held, word.starts_input && held.data() == word.text.data()});
    };
    pattern.for_each_part(word.text, [&](std::string_view part, bool found) {
      const bool matched = found != options.invert;
      if (joins(options.matches, previous_matched, matched)) {
        held = {held.data(), held.size() + part.size()};
      } else {
        release();
        held = part;
      }
      previous_matched = matched;
    });
    release();
  };
}

PreTokenizer split_as_gpt2() {
  return split(Pattern::regex(
      R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)"));
}

PreTokenizer split_at_white_space() {
  return split(Pattern::regex(R"(\s+)"), {.matches = Matches::removed});
}

PreTokenizer split_at_punctuation() { return split(Pattern::regex(R"([\p{P}$+<=>^`|~])")); }

Prefix prefix_scheme(std::string_view name) {
  if (name == "always") return Prefix::always;
  if (name == "first") return Prefix::first;
  if (name == "never") return Prefix::never;
  fail("the prepend_scheme {} is not supported", name);
}

PreTokenizer add_prefix(std::string_view prefix, Prefix scheme) {
  return [prefix = std::string(prefix), scheme](Word word, const WordSink& sink) {
    const bool wanted = scheme == Prefix::always || (scheme == Prefix::first && word.starts_input);
    if (wanted && !word.text.starts_with(prefix)) {
      sink({prefix + std::string(word.text), word.starts_input});
    } else {
      sink(word);
    }
  };
}

std::vector<PreTokenizer> metaspace(MetaspaceOptions options) {
  std::vector<PreTokenizer> steps;
  steps.emplace_back(
      [rewrite = replace(Pattern::literal(" "), std::string(kSpaceSign))](
          Word word, const WordSink& sink) { sink({rewrite(word.text), word.starts_input}); });
  steps.push_back(add_prefix(kSpaceSign, options.prefix));
  if (options.split)
    steps.push_back(split(Pattern::literal(kSpaceSign), {.matches = Matches::joined_to_next}));
  return steps;
}

}  // namespace tensai::tokenizer
