// <tool_call>
// {"name": "f", "arguments": {"k": "v"}}
// </tool_call>
#include "host/tools/json_call.hpp"

namespace tensai {
namespace {

bool recognizes(std::string_view source) {
  // Other conventions use the tag as well.
  return mentions(source, "<tool_call>") && !mentions(source, "<arg_key>") &&
         !mentions(source, "<tool_calls>") && !mentions(source, "<invoke");
}

std::vector<Sign> signs(const Declarations& tools) {
  return {{"<tool_call>", marked_json_call},
          {"</tool_call>", nullptr, Sign::Where::after_call},
          {.text = "{",
           .reader = [&] { return unmarked_json_call(tools); },
           .where = Sign::Where::after_call,
           .is_part_of_call = true}};
}

Rule call_rule(Rules& rules, std::string_view name, Rule arguments) {
  return rules.sequence({rules.markup("<tool_call>\n"),
                         json_call_rule(rules, name, arguments, "arguments"),
                         rules.markup("\n</tool_call>")});
}

}  // namespace

const Convention kHermes{.recognizes = recognizes,
                         .marker = "<tool_call>",
                         .signs = signs,
                         .calls_in_reasoning = true,
                         .call_rule = call_rule,
                         .between_calls = "\n"};

}  // namespace tensai
