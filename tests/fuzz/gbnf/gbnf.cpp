// A grammar in GBNF, a byte 1, and what a model would like to answer.
#include "tests/constraint/steering.hpp"

namespace tensai::fuzz {

std::vector<std::string> seeds() {
  return {
      "root ::= sum # ends\nsum ::= term (\n  [+-] term\n)*\nterm ::= [0-9]{1,3} | \"(\" sum "
      "\")\"\1(1+2)",
      "root ::= (ws [^\\n\"a-c]? \"\\u00e9\\x41\" |\n .{2,})+ [😀-😂]\nws ::= | \" \" ws\1 éA😀"};
}

void exercise(std::string_view input) {
  const std::string_view source = input.substr(0, input.find('\1'));
  test::steer(Grammar::from_gbnf(source), "",
              input.substr(std::min(source.size() + 1, input.size())));
}

}  // namespace tensai::fuzz
