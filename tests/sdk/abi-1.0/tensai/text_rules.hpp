// abi/text.h as a C++ value, for both sides of the ABI. That header explains the fields.
#pragma once

#include <string>

#include "tensai/abi/text.h"

namespace tensai {

struct SplitRule {
  std::string name;
  std::string pattern;
  bool nfc = false;
  bool ignores_merges = false;
};

struct ReasoningMarkers {
  std::string opener;
  std::string closer;
};

struct CallMarkers {
  std::string opener;
  std::string closer;
  bool in_list = false;
};

struct TextRules {
  SplitRule pre_tokenizer;
  ReasoningMarkers reasoning;
  CallMarkers tool_calls;
  bool markers_strip_after = false;

  static TextRules from_abi(const tensai_text_interface& from) {
    const auto copy = [](const char* words) { return words == nullptr ? "" : std::string(words); };
    return {{copy(from.pre_tokenizer_name), copy(from.pre_tokenizer_pattern),
             from.pre_tokenizer_nfc != 0, from.pre_tokenizer_ignores_merges != 0},
            {copy(from.reasoning_opener), copy(from.reasoning_closer)},
            {copy(from.call_opener), copy(from.call_closer), from.calls_in_list != 0},
            from.markers_strip_after != 0};
  }

  // Borrows from this object.
  tensai_text_interface abi() const {
    return {.struct_size = sizeof(tensai_text_interface),
            .markers_strip_after = markers_strip_after,
            .pre_tokenizer_name = pre_tokenizer.name.c_str(),
            .pre_tokenizer_pattern = pre_tokenizer.pattern.c_str(),
            .pre_tokenizer_nfc = pre_tokenizer.nfc,
            .pre_tokenizer_ignores_merges = pre_tokenizer.ignores_merges,
            .reasoning_opener = reasoning.opener.c_str(),
            .reasoning_closer = reasoning.closer.c_str(),
            .call_opener = tool_calls.opener.c_str(),
            .call_closer = tool_calls.closer.c_str(),
            .calls_in_list = tool_calls.in_list};
  }
};

}  // namespace tensai
