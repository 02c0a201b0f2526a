#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "host/text/jinja/value.hpp"

namespace tensai::jinja {

struct Token {
  enum class Kind {
    kData,    // text outside tags, its white space already trimmed as the tags around it ask
    kSymbol,  // an operator, a bracket, or a tag's delimiter without its - or +
    kName,    // keywords too
    kString,  // without quotes or escapes
    kNumber,
    kEnd,
  };

  Kind kind = Kind::kEnd;
  int line = 0;
  std::string text;
  Value number;
};

// Splits a template as Jinja does with trim_blocks and lstrip_blocks. The last token is kEnd.
// `line` follows the progress, so that it tells where an Error arose.
std::vector<Token> tokenize(std::string_view source, int& line);

}  // namespace tensai::jinja
