// [TOOL_CALLS][{"name": "f", "arguments": {"k": "v"}}, ...]
#include "host/tools/json_call.hpp"

namespace tensai {
namespace {

bool recognizes(std::string_view source) {
  // Later templates spell a call as name[ARGS]{...}.
  return mentions(source, "[TOOL_CALLS]") && !mentions(source, "[ARGS]");
}

std::vector<Sign> signs(const Declarations& /*tools*/) {
  return {{"[TOOL_CALLS][", marked_json_call},
          {"[TOOL_CALLS] [", marked_json_call},
          {"[TOOL_CALLS]", marked_json_call},
          {",", marked_json_call, Sign::Where::after_call},
          {"]", nullptr, Sign::Where::after_call}};
}

Rule call_rule(Rules& rules, std::string_view name, Rule arguments) {
  return json_call_rule(rules, name, arguments, "arguments");
}

}  // namespace

const Convention kMistral{.recognizes = recognizes,
                          .marker = "[TOOL_CALLS]",
                          .signs = signs,
                          .call_rule = call_rule,
                          .before_calls = "[TOOL_CALLS][",
                          .between_calls = ", ",
                          .after_calls = "]"};

}  // namespace tensai
