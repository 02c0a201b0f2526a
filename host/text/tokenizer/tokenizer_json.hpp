#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string_view>
#include <vector>

#include "host/core/platform/mapping.hpp"
#include "host/text/tokenizer/models.hpp"

namespace tensai::tokenizer {

// The two long lists of a tokenizer.json.
struct JsonLists {
  Mapping vocabulary_text;
  Mapping merge_text;
  size_t id_limit = 0;  // ids that are skipped cost memory too, so this follows the file's size
  std::vector<std::string_view> spellings;  // by id; empty where an id is skipped
  std::vector<double> scores;               // Unigram's
  std::vector<Merge> merges;
};

// Reads the long lists without making a JSON value of each item, and the rest into `rest`.
JsonLists parse_tokenizer_json(std::string_view text, nlohmann::json& rest);

}  // namespace tensai::tokenizer
