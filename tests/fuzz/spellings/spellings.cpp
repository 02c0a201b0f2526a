// A plugin folder's spellings.json.
#include "host/text/spellings/spellings.hpp"

#include "tests/fuzz/target.hpp"

namespace tensai::fuzz {

std::vector<std::string> seeds() {
  return {R"({"pre_tokenizers": [{"names": ["a"], "pattern": "b", "nfc": true,
                                  "known_by": {"token": "c", "id": 1}}]})",
          R"({"end_tokens": [{"token": "a", "unless": ["b"]}], "needs_bos": [{"token": "c"}],
              "infill": [{"prefix": "a", "suffix": "b", "middle": "c", "note": "d"}]})",
          R"({"reasoning": [{"opener": "a", "closer": "b", "opens_after": "c"}],
              "tool_calls": [{"mentions": ["a"], "unless": ["b"], "template": "c"}]})"};
}

void exercise(std::string_view input) {
  Spellings spellings;
  spellings.add(input);
  for (const auto& entry : spellings.pre_tokenizers) require(!entry.names.empty(), "it has a name");
  for (const auto& entry : spellings.tool_calls) require(!entry.mentions.empty(), "it has a sign");
  for (const auto& entry : spellings.reasoning) {
    require(!entry.opener.empty() && !entry.closer.empty(), "no marker is empty");
  }
}

}  // namespace tensai::fuzz
