// A model's reply, as a terminal is shown it.
#include "tests/screen/streaming.hpp"

namespace tensai::fuzz {

std::vector<std::string> seeds() {
  return {
      "# A *title*\n\n1. **One `a*b`**, [two](https://example.com/(x))\n   - ~~3~~ _4_ \\*\n"
      "> 日本語の文。\n---\n",
      "  ```c\n\tint x;\x1b[2J\r\n  ```\n    code\n| a | b |\n|:-:|--:|\n| `|` | long words |"};
}

void exercise(std::string_view input) {
  const std::string reply(input.substr(0, unicode::valid_length(input)));
  test::check_streaming(reply, {1 + input.size() % 50, input.size() % 4 != 0},
                        1 + input.size() % 7);
}

}  // namespace tensai::fuzz
