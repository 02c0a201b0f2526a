#include "host/generate/infill.hpp"

#include <algorithm>
#include <array>

#include "host/support/fail.hpp"

namespace tensai {
namespace {

// Before the prefix, before the suffix, and before the middle.
constexpr std::array<std::string_view, 3> kMarkers[] = {
    {"<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>"},
    {"<fim_prefix>", "<fim_suffix>", "<fim_middle>"},
    {"<fim-prefix>", "<fim-suffix>", "<fim-middle>"},
    {"<｜fim▁begin｜>", "<｜fim▁hole｜>", "<｜fim▁end｜>"},
    {"<|code_prefix|>", "<|code_suffix|>", "<|code_middle|>"},
};

}  // namespace

MarkedText infill_prompt(std::string_view prefix, std::string_view suffix,
                         const Tokenizer& tokenizer) {
  const auto is_token = [&](std::string_view marker) {
    return tokenizer.encode({std::string(marker)}).size() == 1;
  };
  for (const auto& markers : kMarkers) {
    if (!std::ranges::all_of(markers, is_token)) continue;
    MarkedText prompt;
    for (const auto& [marker, part] : {std::pair(markers[0], prefix), {markers[1], suffix}}) {
      const size_t start = (prompt.text += marker).size();
      prompt.text += part;
      if (!part.empty()) prompt.plain.push_back({start, prompt.text.size()});
    }
    prompt.text += markers[2];
    return prompt;
  }
  fail("suffix: this model has no tokens for filling in the middle");
}

}  // namespace tensai
